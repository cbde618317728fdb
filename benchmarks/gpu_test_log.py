"""A pytest plugin that logs each outcome at once, so that a run that is cut short leaves a record.

Each line of the file that GPU_TEST_LOG names is a JSON list: the test, its outcome, the reason.
"""

import json
import os
import re
from pathlib import Path

import pytest

from gpu_bundle import LEFT_OUT

_MISSING_PACKAGE = re.compile(r"ModuleNotFoundError: No module named '(\w+)'")


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    if report.when == "call" or not report.passed:
        _log(report)


def pytest_collectreport(report: pytest.CollectReport) -> None:
    if not report.passed:
        _log(report)


def _log(report: pytest.TestReport | pytest.CollectReport) -> None:
    if "PYTEST_XDIST_WORKER" in os.environ:  # The main process gets every report as well.
        return
    outcome, reason = report.outcome, ""
    if isinstance(report.longrepr, tuple):
        reason = report.longrepr[2].removeprefix("Skipped: ")
    elif report.failed:
        errors = re.findall(r"^E +(\S.*)", report.longreprtext, re.MULTILINE)
        reason = errors[0] if errors else report.longreprtext.strip().partition("\n")[0]
        missing = _MISSING_PACKAGE.match(reason)
        if missing and missing[1] in LEFT_OUT:
            outcome, reason = "skipped", f"{missing[1]} is not installed"
    with Path(os.environ["GPU_TEST_LOG"]).open("a") as log:
        print(json.dumps([report.nodeid, outcome, reason]), file=log)
