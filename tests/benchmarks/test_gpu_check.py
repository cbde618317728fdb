"""The script for a GPU machine, on small commands and made-up libraries. None needs a GPU."""

import os
import struct
import time
from zipfile import ZipFile

import psutil
import pyarrow as pa
import pytest

import gpu_bundle
import gpu_check
import gpu_slim_wheel
import toys
from gpu_check import FAILED, NOT_RUN, OUT_OF_TIME, PASSED, Result, Step


@pytest.fixture
def runner(tmp_path):
    paths = [str(toys.ROOT / "benchmarks"), os.environ.get("PYTHONPATH", "")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    environment.pop("PYTEST_XDIST_WORKER", None)  # A pytest that we start is not our worker.
    return gpu_check.Runner(tmp_path, environment, time.monotonic() + 60)


def shell(name, script, seconds=60, is_needed=False):
    return Step(name, seconds, lambda runner: runner.run("sh", "-c", script), is_needed)


def test_a_step_that_hangs_is_ended_with_its_children_and_the_rest_go_on(runner, tmp_path):
    steps = [
        shell("hangs", "sleep 60 & echo $!; wait", seconds=0.5),
        shell("reads", f"cat {tmp_path}/report.md"),
        shell("fails", "echo one; echo 'a | b'; exit 3", is_needed=True),
        shell("last", "true"),
    ]
    results = gpu_check.run_steps(steps, runner, "Title", tmp_path / "report.md")
    assert [each.status for each in results.values()] == [OUT_OF_TIME, PASSED, FAILED, NOT_RUN]
    assert "| hangs | OUT OF TIME |" in results["reads"].log
    assert r"| a \| b |" in (tmp_path / "report.md").read_text()
    child = int(results["hangs"].log)
    assert not psutil.pid_exists(child) or psutil.Process(child).status() == psutil.STATUS_ZOMBIE


def test_the_total_time_holds_whatever_the_steps_are_allowed(runner, tmp_path):
    steps = [shell("first", "sleep 30"), shell("second", "true")]
    results = gpu_check.run_steps(steps, runner, "Title", tmp_path / "report.md", seconds=0.1)
    assert [each.status for each in results.values()] == [OUT_OF_TIME, OUT_OF_TIME]


@pytest.mark.slow
def test_only_a_package_that_the_bundle_leaves_out_excuses_a_test(runner, tmp_path):
    runner.environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    runner.environment["PYTEST_ADDOPTS"] = "-p xdist.plugin"
    bodies = {
        "passes": "pass",
        "left_out": "raise ModuleNotFoundError(\"No module named 'bentoml'\")",
        "forgotten": "import not_in_the_bundle",
    }
    for name, body in bodies.items():
        source = f"import pytest\n@pytest.mark.gpu\ndef test_it():\n    {body}\n"
        (tmp_path / f"test_{name}.py").write_text(source)
    result = gpu_check.run_tests(runner, rehearse=True, folder=tmp_path)
    assert (result.status, result.summary) == (FAILED, "1 passed, 1 failed, 1 skipped")
    assert "skipped: bentoml is not installed" in result.log


@pytest.mark.parametrize(
    ("outcome", "run", "expected"),
    [
        ("passed", Result(FAILED, log="1 passed, 1 error in 2.10s"), PASSED),
        ("skipped", Result(PASSED, log="1 skipped in 2.10s"), FAILED),
        ("passed", Result(FAILED, log="Segmentation fault"), FAILED),
        ("passed", Result(OUT_OF_TIME), OUT_OF_TIME),
    ],
)
def test_the_tests_pass_only_if_some_ran_and_pytest_finished(outcome, run, expected):
    assert gpu_check.judge_tests([["test_it", outcome, ""]], run, False).status == expected


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("echo '========= ERROR SUMMARY: 0 errors'", PASSED),
        ("echo '========= ERROR SUMMARY: 2 errors'; exit 1", FAILED),
        ("echo '========= Error: Device not supported'; exit 1", NOT_RUN),
        ("true", FAILED),
    ],
)
def test_the_sanitizer_passes_only_with_a_clean_summary(script, expected, runner, tmp_path):
    (tmp_path / "compute-sanitizer").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "compute-sanitizer").chmod(0o755)
    runner.environment["PATH"] = str(tmp_path)
    assert gpu_check.run_sanitizer(runner, "memcheck").status == expected


def test_a_machine_with_no_gpu_does_not_pass(runner):
    runner.environment["CUDA_VISIBLE_DEVICES"] = ""
    result = gpu_check.find_gpu(runner)
    assert result.status == FAILED and "or use the CPU" in result.summary


def test_the_bundle_takes_its_versions_from_the_project():
    assert "onnxruntime-gpu>=" in " ".join(gpu_bundle.requirements())


def fat_binary(code, architectures):
    payload = pa.compress(code, "zstd", asbytes=True)
    padded = payload + bytes(8)
    images = b"".join(
        struct.pack("<HHIQIII I32x", 2, 0x101, 64, len(padded), len(payload), 0, 0, each) + padded
        for each in architectures
    )
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(images)) + images


def test_a_slim_wheel_keeps_the_code_that_the_gpu_would_run(tmp_path):
    needed, unneeded = fat_binary(b"Gather", [75, 80, 86, 90]), fat_binary(b"FlashAttention", [86])
    library = b"host" + needed + b"code" + unneeded
    with ZipFile(wheel := tmp_path / "ort.whl", "w") as source:
        source.writestr(gpu_slim_wheel.PROVIDER, library)
        source.writestr("onnxruntime/capi/libonnxruntime.so.1", "unused")
    (folder := tmp_path / "slim").mkdir()
    gpu_slim_wheel.slim_wheel(wheel, folder, 89)
    with ZipFile(folder / "ort.whl") as slim:
        (kept,) = map(slim.read, slim.namelist())
    assert len(kept) == len(library) and kept.startswith(b"host") and b"code" in kept
    assert kept.count(b"Gather") == 1 and b"Flash" in library and b"Flash" not in kept
    assert fat_binary(b"Gather", [86])[16:] in kept
    with pytest.raises(SystemExit, match="no code for sm_120"):
        gpu_slim_wheel.slim_wheel(wheel, folder, 120)
