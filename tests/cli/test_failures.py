import logging

import pytest

from gnnserve import cli
from gnnserve.graphs import InputError
from gnnserve.runtime import ModelError


@pytest.fixture
def fail_with(monkeypatch, capsys):
    """Runs a command that logs a detail and raises. It returns the lines of standard error."""
    log = logging.getLogger("gnnserve")
    monkeypatch.setattr(log, "handlers", [])
    monkeypatch.setattr(log, "propagate", log.propagate)
    monkeypatch.delenv("GNNSERVE_DEBUG", raising=False)

    def run(error):
        def command():
            log.debug("a detail")
            raise error

        monkeypatch.setattr(cli, "app", command)
        with pytest.raises(SystemExit) as stop:
            cli.main()
        assert stop.value.code == 2
        return capsys.readouterr().err.splitlines()

    level = log.level
    yield run
    log.setLevel(level)


@pytest.mark.parametrize(
    ("error", "line"),
    [
        (InputError("x is missing"), "error: x is missing"),
        (ModelError("the device is lost"), "error: the device is lost"),
        (MemoryError(), "error: the machine ran out of memory"),
        (PermissionError(13, "Permission denied", "a.csv"), "error: a.csv: Permission denied"),
    ],
)
def test_a_known_failure_is_one_line(error, line, fail_with):
    assert fail_with(error) == [line]


@pytest.mark.slow
def test_an_export_error_is_the_users_to_read(fail_with):
    from gnnserve.export import ExportError

    assert fail_with(ExportError("dropout is on")) == ["error: dropout is on"]


@pytest.mark.parametrize("error", [ValueError("shapes\ndiffer"), KeyError("x")])
def test_anything_else_is_called_our_bug(error, fail_with):
    (line,) = fail_with(error)
    assert "a bug in gnnserve" in line and "GNNSERVE_DEBUG=1" in line


def test_debugging_shows_the_traceback_and_the_log(fail_with, monkeypatch):
    monkeypatch.setenv("GNNSERVE_DEBUG", "1")
    lines = fail_with(InputError("x is missing"))
    assert lines[:2] == ["a detail", "Traceback (most recent call last):"]
    assert lines[-1] == "error: x is missing"
