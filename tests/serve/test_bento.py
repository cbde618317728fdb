import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml

import toys
from servers import serving

pytestmark = pytest.mark.slow

RECEIPT = toys.EXAMPLE.read_bytes()


def write_wheel(path):
    """Pack what serving needs as it is already built here, since compiling takes minutes."""
    info = f"gnnserve-{version('gnnserve')}.dist-info"
    with zipfile.ZipFile(path, "w") as wheel:
        metadata = f"Metadata-Version: 2.1\nName: gnnserve\nVersion: {version('gnnserve')}\n"
        wheel.writestr(f"{info}/METADATA", metadata)
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: false\n")
        wheel.writestr(f"{info}/RECORD", "")
        wheel.writestr("gnnserve/__init__.py", "")
        for folder in ("base", "graphs", "runtime", "receipts", "serve"):
            for file in (toys.ROOT / folder).rglob("*"):
                if file.is_file() and file.suffix != ".pyc":
                    wheel.write(file, "gnnserve" / file.relative_to(toys.ROOT))


def replay_dockerfile(bento, image):
    """Copy what the Dockerfile copies before it installs, and install the local requirements."""
    dockerfile = (bento / "env/docker/Dockerfile").read_text()
    before, _, _ = dockerfile.partition("pip install -r $BENTO_PATH/env/python/requirements.txt")
    assert before != dockerfile
    for source, target in re.findall(r"^COPY --chown=\S+ (\S+) (\S+)", before, re.MULTILINE):
        shutil.copytree(bento / source, image / target, dirs_exist_ok=True)
    requirements = (image / "env/python/requirements.txt").read_text().splitlines()
    local = [line for line in requirements if line.startswith("./")]
    pip = [sys.executable, "-m", "pip", "--isolated", "install", "--no-index", "--no-deps"]
    root = image / "src" if (image / "src").is_dir() else image / "env/python"
    subprocess.run([*pip, "--target", image / "site", *local], cwd=root, check=True)
    return image / "site"


@pytest.mark.parametrize("bentofile", ["bentofile.yaml", "bentofile.cuda.yaml"])
def test_a_bento_is_built_and_served_from_elsewhere(bentofile, trained, tmp_path):
    source, elsewhere = (
        shutil.copytree(toys.ROOT / "examples/bento", tmp_path / "source"),
        tmp_path / "b",
    )
    shutil.copy(trained("nodes").model, source / "mine.onnx")
    toys.write_tables(source / "graphs/mine", toys.graphs("nodes", 1))
    (source / "wheels").mkdir(exist_ok=True)
    wheel = source / (source / "requirements.txt").read_text().splitlines()[-1]
    assert f"-{version('gnnserve')}-" in wheel.name
    write_wheel(wheel)
    bentoml, home = (
        str(Path(toys.GNNSERVE).with_name("bentoml")),
        {"BENTOML_HOME": str(tmp_path / "home")},
    )
    built = subprocess.run(
        [bentoml, "build", "-f", bentofile],
        cwd=source,
        env=os.environ | home,
        capture_output=True,
        text=True,
    )
    assert built.returncode == 0, built.stdout + built.stderr
    shutil.rmtree(source)
    (manifest,) = (tmp_path / "home").rglob("bento.yaml")
    assert list(manifest.parent.rglob("*.whl"))
    installed = replay_dockerfile(manifest.parent, tmp_path / "image")
    assert [path.name for path in installed.glob("gnnserve-*")] == [
        f"gnnserve-{version('gnnserve')}.dist-info"
    ]
    (config,) = [service["config"] for service in yaml.safe_load(manifest.read_text())["services"]]
    assert config.get("resources") == ({"gpu": 1} if "cuda" in bentofile else None)
    if "cuda" in bentofile:
        assert "GNNSERVE_DEVICE" in manifest.read_text()
        assert "cudnn" in next(manifest.parent.rglob("requirements.txt")).read_text()
        return
    elsewhere.mkdir()
    command = (bentoml, "serve", "gnnserve:latest", "--host", "127.0.0.1")
    with serving(elsewhere, command=command, PYTHONPATH=str(installed), **home) as server:
        loaded = {part.path for worker in server.workers() for part in worker.memory_maps()}
        assert str(installed / "gnnserve/runtime/_kernels.abi3.so") in loaded
        assert server.http.post("/v1/receipts", json=json.loads(RECEIPT)).is_success
        assert server.http.post(
            "/v1/models/mine/predict", json=toys.graphs("nodes", 1)[0]
        ).is_success
        assert server.http.post("/v1/models/mine/query", json={"nodes": ["000"]}).is_success
