"""Builds and installs the wheels that let `gpu_check.py` run on a machine with no network."""

import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
MAX_BYTES = 64_000_000
# The small packages that the tests and the benchmark import. What they need comes with them.
BUNDLED = (
    "fast-tsp filelock hypothesis onnx-ir onnxruntime-gpu onnxscript orjson platformdirs "
    "price-parser psutil pydantic pytest pytest-xdist pytest-timeout python-dateutil rapidfuzz "
    "reportlab rich safetensors typer"
).split()
# These are too large to bundle, so the machine must have them. The values are their modules.
ON_THE_MACHINE = {
    "matplotlib": "matplotlib",
    "ml-dtypes": "ml_dtypes",
    "mpmath": "mpmath",
    "networkx": "networkx",
    "numpy": "numpy",
    "onnx": "onnx",
    "pillow": "PIL",
    "protobuf": "google.protobuf",
    "pyarrow": "pyarrow",
    "scipy": "scipy",
    "sympy": "sympy",
    "torch": "torch",
    "torch-geometric": "torch_geometric",
}
# The server and the reading of pictures do not fit. A test that imports one of these is skipped.
LEFT_OUT = {"bentoml", "pillow_heif", "pypdfium2", "rapidocr", "tritonclient"}
_PIP = (sys.executable, "-m", "pip", "--quiet")
_PLATFORMS = ["manylinux2014_x86_64", *(f"manylinux_2_{minor}_x86_64" for minor in range(17, 29))]


def build_bundle(folder: Path, python_version: str, architecture: int) -> None:
    """Fill a new folder with gnnserve's wheel and those of `BUNDLED`, for Linux on x86-64."""
    from gpu_slim_wheel import slim_wheel  # It needs pyarrow, which installing does not.

    if folder.exists():
        raise SystemExit(f"{folder} exists; remove it, or name another folder")
    with TemporaryDirectory() as scratch:
        fetched, chosen = Path(scratch, "fetched"), Path(scratch, "chosen")
        target = [f"--python-version={python_version}", *(f"--platform={p}" for p in _PLATFORMS)]
        _pip("download", "--only-binary=:all:", *target, "--dest", fetched, *requirements())
        chosen.mkdir()
        for wheel in fetched.iterdir():
            name = _package_name(wheel.name.partition("-")[0])
            if name == "onnxruntime-gpu":
                slim_wheel(wheel, chosen, architecture)
            elif name not in ON_THE_MACHINE:
                shutil.move(wheel, chosen)
        _pip("wheel", "--no-deps", "--wheel-dir", chosen, ROOT)
        shutil.move(chosen, folder)
    size = sum(wheel.stat().st_size for wheel in folder.iterdir())
    print(f"{folder}: {size / 1e6:.1f} MB, for Python {python_version} and sm_{architecture}")
    if size > MAX_BYTES:
        raise SystemExit(f"that is over the limit of {MAX_BYTES / 1e6:.0f} MB")


def requirements() -> list[str]:
    """Return `BUNDLED`, each with the versions that pyproject.toml allows."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    lines = project["dependencies"] + extras["train"] + extras["dev"]
    declared = {_package_name(line): line.partition(";")[0] for line in lines}
    return [declared[name] for name in BUNDLED]


def install_command(bundle: Path, site: Path) -> list[str]:
    """Return the command that unpacks the bundle into `site`, which then goes on PYTHONPATH.

    So the machine's own packages stay as they are, and its CPU onnxruntime is merely hidden.
    """
    wheels = sorted(map(str, bundle.resolve().glob("*.whl")))
    if not wheels:
        raise SystemExit(f"{bundle} holds no wheels; build them with `gpu_check.py bundle`")
    offline = ("--no-index", "--no-deps", "--disable-pip-version-check")
    return [*_PIP, "install", *offline, "--no-compile", "--target", str(site), *wheels]


def _pip(*arguments: str | Path) -> None:
    if subprocess.run([*_PIP, *arguments]).returncode:
        raise SystemExit(f"pip {arguments[0]} failed, for the reason above")


def _package_name(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0].lower().replace("_", "-")
