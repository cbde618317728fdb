"""Ties the workers to their supervisor, the process that starts them and replaces them.

The supervisor copies the model files into a folder of its own. Every worker loads those copies, so
one that starts later serves the same bytes, whatever has happened to the user's files.
"""

import json
import os
import shutil
import signal
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Thread
from typing import Self

import psutil

from ..base.errors import InputError
from ..runtime.cuda import driver
from .settings import Settings

SUPERVISOR_VARIABLE = "GNNSERVE_SERVE_SUPERVISOR"
_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class Supervisor:
    """The supervisor's process id, and the temporary folder that it shares with its workers."""

    pid: int
    folder: Path

    @classmethod
    def from_environment(cls) -> Self | None:
        """Return the supervisor that has announced itself to this process, if there is one."""
        if SUPERVISOR_VARIABLE not in os.environ:
            return None
        pid, folder = json.loads(os.environ[SUPERVISOR_VARIABLE])
        return cls(pid, Path(folder))

    def copy_models(self, settings: Settings) -> Settings:
        """Copy the model files into the folder, and return settings that name the copies."""
        copies = {}
        for number, (name, path) in enumerate(settings.models.items()):
            if not Path(path).is_file():
                cause = "a folder, not a model file" if Path(path).exists() else "no such file"
                raise InputError(f"{path}: {cause}")
            copies[name] = shutil.copyfile(path, self.folder / f"model-{number}.onnx")
        return replace(settings, models=copies)

    def announce(self, settings: Settings) -> None:
        """Pass the settings to every worker that this process starts from now on."""
        (self.folder / "settings.json").write_text(settings.to_json())
        gpus = [] if settings.device == "cpu" else driver.gpu_ids()
        (self.folder / "gpus.json").write_text(json.dumps(gpus))
        os.environ[SUPERVISOR_VARIABLE] = json.dumps([self.pid, str(self.folder)])

    def settings(self) -> Settings:
        """Return the settings that were announced."""
        return Settings.from_json((self.folder / "settings.json").read_text())

    def has_announced(self, settings: Settings) -> bool:
        """Return whether these are the settings that were announced."""
        return self.folder.exists() and self.settings() == settings

    def failure(self) -> str | None:
        """Return the reason why a worker stopped the server, if one did."""
        path = self.folder / "failure.txt"
        return path.read_text(encoding="utf-8") if path.exists() else None

    # The methods below are called in a worker.

    def is_alive(self) -> bool:
        return _is_running(self.pid)

    def take_gpu(self, worker_number: int) -> None:
        """Let this worker see one GPU. Workers count from 1, and take the GPUs in turn.

        It must be called before anything in this process starts the driver.
        """
        if gpus := json.loads((self.folder / "gpus.json").read_text()):
            os.environ[driver.VISIBLE_DEVICES] = gpus[(worker_number - 1) % len(gpus)]

    def end_worker_when_gone(self) -> None:
        """Stop this worker, as SIGTERM does, once the supervisor has died."""

        def watch() -> None:
            while self.is_alive():
                time.sleep(_POLL_SECONDS)
            os.kill(os.getpid(), signal.SIGTERM)

        Thread(target=watch, name="supervisor watch", daemon=True).start()

    def report_ready(self) -> None:
        (self.folder / f"{os.getpid()}.ready").touch()

    def report_failure(self, reason: str) -> None:
        """Stop the server if this worker cannot start and no other one is serving.

        Otherwise the supervisor would try again for ever, and every connection would hang.
        """
        if any(_is_running(int(path.stem)) for path in self.folder.glob("*.ready")):
            return
        with suppress(OSError):  # The folder's loss may be the very reason.
            (self.folder / "failure.txt").write_text(reason, encoding="utf-8")
        if self.is_alive():
            os.kill(self.pid, signal.SIGTERM)

    def remove_folder(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
