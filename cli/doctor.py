"""The `doctor` command, which tests this machine."""

import json
from dataclasses import asdict
from typing import Any

import typer

from .messages import printable
from .options import Json

_NAME_WIDTH = 22
_UNHEALTHY = 1


def doctor(as_json: Json = False) -> None:
    """Test every op on this machine's processor and GPU, and say what to install or set."""
    from ..receipts.extractor import SHIPPED_MODEL
    from ..runtime.doctor import diagnose

    diagnosis = diagnose(SHIPPED_MODEL)
    if as_json:
        print(json.dumps(asdict(diagnosis)))
    else:
        print("machine")
        for name, value in diagnosis.machine.items():
            _print_row(name, value)
        print("ops against their bodies, and the receipt model on a small input")
        for outcome in diagnosis.outcomes:
            _print_row(f"{outcome.device}, kernels {outcome.kernels}", _summary(outcome))
            for op, fault in outcome.wrong_ops.items():
                _print_row("", f"{op}: {fault}")
        print("advice")
        for line in diagnosis.advice or ["none"]:
            print(printable(f"  {line}"))
    if not diagnosis.healthy:
        raise typer.Exit(_UNHEALTHY)


def _summary(outcome: Any) -> str:
    """Return an `Outcome` in words."""
    total = outcome.right_ops + len(outcome.wrong_ops)
    if outcome.failure and not total:
        return "cannot run"
    ops = f"{outcome.right_ops} of {total} ops right" if total else "the reference"
    model = "the model cannot run" if outcome.failure else f"{outcome.milliseconds:.1f} ms"
    return f"{ops}; {model}"


def _print_row(name: str, value: str) -> None:
    print(printable(f"  {name:<{_NAME_WIDTH}} {value}"))
