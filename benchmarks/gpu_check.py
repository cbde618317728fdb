"""Tests and times gnnserve on this machine's GPU within ten minutes, and writes a report.

    python benchmarks/gpu_check.py run [--bundle FOLDER] [--out gpu-check.md] [--rehearse]
    python benchmarks/gpu_check.py bundle FOLDER [--python 3.12] [--architecture 90]

`run` exits with status 1 if a step failed, ran out of time or could not run.
`bundle` builds the wheels with which `run` needs no network. See docs/gpu.md.
"""

import argparse
import csv
import json
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from gpu_bundle import ON_THE_MACHINE, ROOT, build_bundle, install_command

PASSED, FAILED, OUT_OF_TIME, NOT_RUN = "passed", "FAILED", "OUT OF TIME", "not run"
TOTAL_SECONDS = 570
_MAX_TEST_WORKERS = 12  # Each holds torch, and a context on the GPU.
_LOG_CHARACTERS = 20_000
_GNNSERVE = (sys.executable, "-c", "from gnnserve.cli import main; main()")
_LIST_GPUS = """
from gnnserve.runtime.cuda import driver
print(*driver.gpus(), sep=", ")
raise SystemExit(driver.obstacle(with_remedy=True))
"""
_LIST_VERSIONS = """
import importlib, sys
for name in sys.argv[1:]:
    print(name, getattr(importlib.import_module(name), "__version__", ""))
"""


class Result(NamedTuple):
    """How a step ended, in a word and in a line, and the output that shows it."""

    status: str
    summary: str = ""
    log: str = ""


@dataclass
class Runner:
    """Runs the commands of the steps, from the repository's root, until `deadline`."""

    scratch: Path
    environment: dict[str, str]
    deadline: float = 0.0

    def run(self, *command: str | Path) -> Result:
        """Run a command. When it ends or time is up, the processes that it started end too."""
        log = self.scratch / "output.txt"
        with log.open("wb") as output:
            process = subprocess.Popen(
                command,
                cwd=ROOT,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            try:
                status = FAILED if process.wait(self.deadline - time.monotonic()) else PASSED
            except subprocess.TimeoutExpired:
                status = OUT_OF_TIME
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        text = log.read_text(errors="replace").strip()
        return Result(status, text.rpartition("\n")[2] if status == FAILED else "", text)


class Step(NamedTuple):
    """One part of the check. If it `is_needed` and does not pass, the later ones are not run."""

    name: str
    max_seconds: float
    run: Callable[[Runner], Result]
    is_needed: bool = False


def set_up(runner: Runner, bundle: Path | None) -> Result:
    """Install the bundle, if there is one, and import the packages that it leaves out."""
    if bundle:
        installed = runner.run(*install_command(bundle, runner.scratch / "site"))
        if installed.status != PASSED:
            return installed
    modules = [*ON_THE_MACHINE.values(), "onnxruntime", "pytest", "xdist", "gnnserve.cli"]
    return runner.run(sys.executable, "-c", _LIST_VERSIONS, *modules)


def find_gpu(runner: Runner) -> Result:
    """Fail if there is no GPU, since the doctor and the tests would both pass without one."""
    result = runner.run(sys.executable, "-u", "-c", _LIST_GPUS)
    return result._replace(summary=result.summary or result.log)


def run_doctor(runner: Runner) -> Result:
    return runner.run(*_GNNSERVE, "doctor")


def run_tests(runner: Runner, rehearse: bool, folder: Path = ROOT / "tests") -> Result:
    """Run the `gpu` tests. One that needs a package that bundles leave out is skipped."""
    files = [path for path in sorted(folder.rglob("test_*.py")) if _has_gpu_tests(path)]
    log = runner.scratch / "tests.jsonl"
    log.write_text("")
    runner.environment["GPU_TEST_LOG"] = str(log)
    workers = 0 if rehearse else min(len(os.sched_getaffinity(0)), _MAX_TEST_WORKERS)
    result = runner.run(
        *(sys.executable, "-m", "pytest", "-q", "-m", "gpu", "-n", str(workers), "--tb=short"),
        *("-p", "gpu_test_log", "-p", "no:cacheprovider", "--continue-on-collection-errors"),
        *files,
    )
    outcomes = [json.loads(line) for line in log.read_text().splitlines()]
    return judge_tests(outcomes, result, rehearse)


def judge_tests(outcomes: list[list[str]], run: Result, rehearse: bool) -> Result:
    """Return the result of a pytest `run` whose tests had these `outcomes`."""
    counts = Counter(outcome for _, outcome, _ in outcomes)
    # pytest's own status also counts a missing package as a failure, so its last line is read.
    has_finished = re.search(r" in [\d.]+s.*\Z", run.log) and "INTERNALERROR" not in run.log
    if counts["failed"] or (run.status == FAILED and not has_finished):
        status = FAILED
    elif run.status == OUT_OF_TIME:
        status = OUT_OF_TIME
    else:
        status = PASSED if counts["passed"] else NOT_RUN if rehearse else FAILED
    tests_by_reason = defaultdict(list)
    for test, outcome, reason in outcomes:
        if outcome != "passed":
            tests_by_reason[f"{outcome}: {reason}"].append(test)
    lines = [
        f"{reason}: {tests[0]}" + (f" and {len(tests) - 1} more" if tests[1:] else "")
        for reason, tests in tests_by_reason.items()
    ]
    summary = ", ".join(f"{counts[each]} {each}" for each in ("passed", "failed", "skipped"))
    return Result(status, summary, "\n".join([run.log, "", *lines]))


def _has_gpu_tests(path: Path) -> bool:
    return bool(re.search(r"^\s*(@|pytestmark = .*)pytest\.mark\.gpu", path.read_text(), re.M))


def run_sanitizer(runner: Runner, tool: str) -> Result:
    """Run the doctor, which launches every op and the receipt model, under one of the tools."""
    toolkit = Path(runner.environment.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    folders = f"{runner.environment['PATH']}{os.pathsep}{toolkit}"
    program = shutil.which("compute-sanitizer", path=folders)
    if program is None:
        return Result(NOT_RUN, "compute-sanitizer is not installed; the CUDA toolkit has it")
    result = runner.run(program, "--tool", tool, "--error-exitcode", "1", *_GNNSERVE, "doctor")
    if "Device not supported" in result.log:
        return Result(NOT_RUN, "compute-sanitizer does not support this device", result.log)
    totals = re.findall(r"SUMMARY: (.*)", result.log)
    if result.status == PASSED and not totals:
        return Result(FAILED, "compute-sanitizer gave no summary", result.log)
    return result._replace(summary=totals[-1] if totals else result.summary)


def run_benchmark(runner: Runner, rehearse: bool) -> Result:
    """Time GatedGCN + AGN on 32 and 1,024 receipts. A rehearsal times one small case on the CPU."""
    table = runner.scratch / "speed.csv"
    small_case = ("--model", "GCN", "--work", "32 receipts", "--threads", "1")
    result = runner.run(
        *(sys.executable, ROOT / "benchmarks/speed.py"),
        *(small_case if rehearse else ("--device", "cuda")),
        *("--csv", table, "--chart", runner.scratch / "speed.svg"),
    )
    cases = csv.DictReader(table.read_text().splitlines()) if table.exists() else []
    lines = [*map(describe_case, cases), result.summary]
    return result._replace(summary=". ".join(filter(None, lines)))


def describe_case(case: dict[str, str]) -> str:
    """Return a row of the benchmark's table in words."""
    ours = float(case["ours_ms"])
    others = {
        "eager": case["eager_ms"],
        "torch.compile": case["torch_compile_ms"],
        "the stock export": case["stock_export_ms"],
        "ours without kernels": case["no_kernels_ms"],
    }
    ratios = [
        f"{name} takes {float(ms) / ours:.2f} times as long" if ms else f"{name} answered wrongly"
        for name, ms in others.items()
    ]
    return f"{case['model']} on {case['work']}, {ours:g} ms: {', '.join(ratios)}"


def plan(bundle: Path | None, rehearse: bool) -> list[Step]:
    """Return the steps. They run one at a time, so that nothing disturbs the benchmark."""
    first = Step("set-up", 90, partial(set_up, bundle=bundle), is_needed=True)
    doctor = Step("doctor", 60, run_doctor)
    tests = Step("gpu tests", 180, partial(run_tests, rehearse=rehearse))
    benchmark = Step("benchmark", 270, partial(run_benchmark, rehearse=rehearse))
    if rehearse:
        return [first, doctor, tests, benchmark]
    gpu = Step("GPU", 30, find_gpu, is_needed=True)
    memcheck, synccheck, racecheck = (
        Step(tool, 60, partial(run_sanitizer, tool=tool))
        for tool in ("memcheck", "synccheck", "racecheck")
    )
    return [first, gpu, doctor, memcheck, tests, benchmark, synccheck, racecheck]


def run_steps(
    steps: Sequence[Step], runner: Runner, title: str, out: Path, seconds: float = TOTAL_SECONDS
) -> dict[str, Result]:
    """Run the steps within `seconds`. The report is written before the first and after each."""
    end = time.monotonic() + seconds
    results = {step.name: Result(NOT_RUN) for step in steps}
    taken: dict[str, float] = {}
    out.write_text(format_report(title, results, taken))
    for step in steps:
        start = time.monotonic()
        runner.deadline = min(start + step.max_seconds, end)
        result = results[step.name] = step.run(runner) if start < end else Result(OUT_OF_TIME)
        taken[step.name] = time.monotonic() - start
        out.write_text(format_report(title, results, taken))
        print(f"{step.name}: {result.status}. {result.summary}", flush=True)
        if step.is_needed and result.status != PASSED:
            break
    return results


def format_report(title: str, results: dict[str, Result], seconds: dict[str, float]) -> str:
    """Return Markdown: a table of the steps, and then the end of each one's output."""
    lines = [f"# {title}", "", f"Python {platform.python_version()} on {platform.platform()}", ""]
    lines += ["| Step | Result | Seconds | Summary |", "| --- | --- | --- | --- |"]
    for name, result in results.items():
        summary = " ".join(result.summary.split()).replace("|", r"\|")
        lines.append(f"| {name} | {result.status} | {seconds.get(name, 0):.0f} | {summary} |")
    for name, result in results.items():
        if result.log:
            log = result.log[-_LOG_CHARACTERS:]
            lines += ["", f"## {name}", "", *(f"    {line}" for line in log.splitlines())]
    return "\n".join(lines) + "\n"


def check(bundle: Path | None, out: Path, rehearse: bool) -> bool:
    """Run every step, and return whether all passed. In a rehearsal the `gpu` tests may skip."""
    with TemporaryDirectory() as scratch:
        paths = [Path(scratch, "site"), ROOT / "benchmarks", os.environ.get("PYTHONPATH")]
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(map(str, filter(None, paths))),
            "PYTHONUNBUFFERED": "1",
            "ORT_DISABLE_TELEMETRY": "1",
        }
        environment.pop("GNNSERVE_KERNELS", None)  # Each step chooses for itself.
        if rehearse:
            environment["CUDA_VISIBLE_DEVICES"] = ""
        title = "A rehearsal on the CPU, with no GPU" if rehearse else "gnnserve on a GPU"
        results = run_steps(plan(bundle, rehearse), Runner(Path(scratch), environment), title, out)
    print(f"The report is in {out}")
    accepted = (PASSED, NOT_RUN) if rehearse else (PASSED,)
    return all(result.status in accepted for result in results.values())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser("run", help="test and time this machine's GPU")
    run.add_argument("--bundle", type=Path, help="its wheels are used in place of an install")
    run.add_argument("--out", type=Path, default=Path("gpu-check.md"), help="the report")
    run.add_argument("--rehearse", action="store_true", help="try the steps that need no GPU")
    bundle = commands.add_parser("bundle", help="build the wheels for a machine with no network")
    bundle.add_argument("folder", type=Path)
    bundle.add_argument("--python", default="3.12", help="that machine's version of Python")
    bundle.add_argument("--architecture", type=int, default=90, help="its GPU's: 90 is an H100")
    options = parser.parse_args()
    try:
        if options.command == "bundle":
            build_bundle(options.folder, options.python, options.architecture)
        elif not check(options.bundle, options.out, options.rehearse):
            sys.exit(1)
    except OSError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
