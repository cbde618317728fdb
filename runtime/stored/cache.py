"""Keeps the store of each graph and model in the user's cache folder, for a quick restart."""

import hashlib
import json
import logging
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path

from ...base.errors import InputError, ModelError
from ..model import FileStamp, Model
from ..predictor import Predictor
from .building import build_arrays
from .layout import Layout
from .sources import files_of
from .store_file import FORMAT_VERSION, SUFFIX, Store, remove_unless_open, write_store

log = logging.getLogger(__name__)

CACHE_VARIABLE = "GNNSERVE_GRAPH_CACHE"
_OTHER_MODELS_KEPT = 2  # Beyond the stores that are open, for a graph that has not changed.


def open_store(predictor: Predictor, layout: Layout, path: Path) -> Store:
    """Return the store of the graph at `path`, which is built if the cache lacks it.

    `path` may also be a store itself.
    """
    model = predictor.model
    digest = _digest_of(model)
    if path.suffix == SUFFIX and path.is_file():
        store = Store(path)
        if store.header.get("model") != digest:
            raise InputError(f"{path}: it holds the scores of another model file")
        return store

    header = {
        "model": digest,
        "device": model.device,
        "precision": model.precision,
        "source": str(path.resolve()),
        "files": _stamps_of(path),
    }
    key = hashlib.sha256(json.dumps([FORMAT_VERSION, header]).encode()).hexdigest()[:32]
    folder = Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("gnnserve") / "graphs")
    target = folder.absolute() / f"{key}{SUFFIX}"
    with suppress(OSError, InputError):  # It is missing or damaged.
        return Store(target)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(folder / "building.lock"):
            with suppress(OSError, InputError):  # Another process may have built it meanwhile.
                return Store(target)
            _remove_outdated(folder, header)
            _build(predictor, layout, path, header, target)
            return Store(target)
    except OSError as error:
        raise ModelError(
            f"{path}: cannot store it in {folder}: {error.strerror or error}; "
            f"{CACHE_VARIABLE} chooses another folder"
        ) from None


def _build(
    predictor: Predictor, layout: Layout, path: Path, header: dict[str, Any], target: Path
) -> None:
    began = time.monotonic()
    draft = target.with_name("building.partial")  # The next build replaces one that a crash left.
    try:
        counts, arrays = build_arrays(predictor, layout, path)
        write_store(draft, header | {"nodes": counts}, arrays)
        draft.replace(target)
    except MemoryError:
        raise ModelError(f"{path}: the graph does not fit in memory") from None
    finally:
        draft.unlink(missing_ok=True)
    log.info("%s: scored and stored in %.1f s, as %s", path, time.monotonic() - began, target)


def _digest_of(model: Model) -> str:
    with suppress(OSError), model.path.open("rb") as file:
        stat = os.fstat(file.fileno())
        if FileStamp(stat.st_size, stat.st_mtime_ns, stat.st_ino) == model.stamp:
            return hashlib.file_digest(file, "sha256").hexdigest()
    raise InputError(f"{model.path}: the file has changed since it was loaded")


def _stamps_of(path: Path) -> list[list[Any]]:
    """Return what tells whether the graph's files have changed, as JSON holds it."""
    folder = path if path.is_dir() else path.parent
    stats = [(str(file.relative_to(folder)), file.stat()) for file in files_of(path)]
    return [[name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns] for name, stat in stats]


def _remove_outdated(folder: Path, new: dict[str, Any]) -> None:
    """Delete the stores of graphs that have changed or gone, and of this one's older models."""
    kept = 0
    for path in sorted(folder.glob(f"*{SUFFIX}"), key=os.path.getmtime, reverse=True):
        with suppress(OSError, InputError, KeyError):  # It is open, or of a newer format.
            header = Store(path).header
            if header["source"] != new["source"]:
                is_outdated = not Path(header["source"]).exists()
            elif header["files"] != new["files"]:
                is_outdated = True
            else:
                kept += 1
                is_outdated = kept > _OTHER_MODELS_KEPT
            if is_outdated:
                remove_unless_open(path)
