import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import paper
import toys

HEAVY = {"torch", "torch_geometric", "onnx", "onnxscript", "scipy", "matplotlib"}


@pytest.mark.slow
def test_predicting_and_serving_import_no_training_library(trained, tmp_path):
    source = toys.write_lines(tmp_path / "in.jsonl", toys.graphs("nodes", 2))
    script = f"""
import sys
sys.modules.update(dict.fromkeys({HEAVY}))
import gnnserve.serve
from gnnserve.cli import main
main()"""

    def run(*arguments):
        return subprocess.run(
            [sys.executable, "-c", script, *arguments], capture_output=True, text=True
        )

    assert (
        run("predict", trained("nodes").model, source, "-o", tmp_path / "o.parquet").returncode == 0
    )
    refused = run("train", "sroie", "--out", tmp_path / "run")
    assert refused.returncode == 2 and 'pip install ".[train]"' in refused.stderr


@pytest.mark.slow
@pytest.mark.parametrize("how", ["wheel", "git", "no compiler"])
def test_an_install_runs_outside_the_checkout(how, tmp_path):
    """Only our own package is installed afresh. The others are this environment's."""
    if not (toys.ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    source, site = tmp_path / "source", tmp_path / "site"
    for name in subprocess.check_output(["git", "ls-files"], cwd=toys.ROOT, text=True).splitlines():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(toys.ROOT / name, source / name)
    pip, flags = (
        [sys.executable, "-m", "pip", "-q"],
        ["--no-deps", "--no-build-isolation", "--no-cache-dir"],
    )
    # Other tests run the optimised kernels. Here it is enough that they build and load.
    (compiler := tmp_path / "quick-c++").write_text('#!/bin/sh\nexec c++ "$@" -O0\n')
    compiler.chmod(0o755)
    chosen = "none" if how == "no compiler" else str(compiler)
    environment = os.environ | {"CC": chosen, "CXX": chosen}
    target = source
    if how == "git":
        identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
        for words in (["init"], ["add", "-f", "."], [*identity, "commit", "-m", "test"]):
            subprocess.run(["git", *words], cwd=source, check=True, capture_output=True)
        target = f"git+file://{source}"
    elif how == "wheel":  # By way of the source distribution, which must hold the headers.
        build = "from setuptools.build_meta import build_sdist; build_sdist('..')"
        subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
        subprocess.run(
            [*pip, "wheel", *flags, "-w", tmp_path, *tmp_path.glob("*.tar.gz")],
            check=True,
            env=environment,
        )
        (target,) = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", *flags, "--target", site, target], env=environment, check=True)

    source.rename(tmp_path / "gnnserve")  # A clone in the working folder must not shadow it.
    # -S leaves out the .pth file that points at the checkout.
    path = os.pathsep.join([str(site), str(Path(pytest.__file__).parent.parent)])
    command = [sys.executable, "-S", "-m", "gnnserve.cli", "extract", toys.EXAMPLE, toys.EXAMPLE]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("slower") == (how == "no compiler")
    fields = json.loads(done.stdout.splitlines()[0])["fields"]
    assert {name: fields[name]["value"] for name in paper.ANSWER} == paper.ANSWER
    files = [
        "serve/static/index.html",
        "train/recipes/sroie.toml",
        "train/fields/generated/layouts.toml",
        "train/fields/generated/phrases/shops.toml",
        "train/fields/datasets/my_receipts.jsonl",
        "receipts/decoding/places.toml",
    ]
    files += ["train/fields/shipped_run/best.safetensors", "export/rewrites/gated.py"]
    files += ["runtime/every_op.onnx", "runtime/kernels/cuda/device/kernels.cu"]
    assert [name for name in files if not (site / "gnnserve" / name).exists()] == []
