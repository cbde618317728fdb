"""`export_run`: writes the model of a run as an ONNX file."""

import os
from pathlib import Path

from ..base.errors import InputError
from ..export.pipeline import DEFAULT_OPSET, Report
from .choose_task import choose_task
from .run_folder import Run
from .training import load_model


def export_run(
    folder: str | os.PathLike[str], path: str | os.PathLike[str], opset: int = DEFAULT_OPSET
) -> Report:
    """Write the best checkpoint of the run in `folder` as an ONNX file, checked against torch."""
    folder, path = Path(folder), Path(path)
    run = Run.open(folder)
    if path.resolve().parent == folder.resolve() and path.suffix != ".onnx":
        raise InputError(f"{path}: inside a run folder, the name must end in .onnx")
    return choose_task(run.recipe.task).export(run, load_model(run), path, opset)
