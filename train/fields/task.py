"""The `field_extraction` task, which trains a `FieldTagger` on documents and their answers."""

from pathlib import Path

from torch import nn

from ...base.errors import InputError
from ...export.pipeline import Report
from ...model_zoo import FieldTagger
from ...runtime.model import Model
from ..recipe import Data, Recipe
from ..recipe import Model as ModelSection
from ..run_folder import Run
from ..task import DataSource, Evaluation
from .evaluation import evaluate_file, evaluate_run
from .export import export_field_model
from .model import build_model
from .spec import FieldSpec
from .training_data import FieldTrainingData

_USED_DATA_KEYS = {"generated", "kinds"}
_USED_MODEL_KEYS = {"layer", "norm", "layers", "width", "dropout"}


class FieldTask:
    """The `Task` that reads named fields from documents."""

    def ignored_keys(self, recipe: Recipe) -> dict[str, str]:
        keys = [
            *(f"data.{key}" for key in Data.model_fields if key not in _USED_DATA_KEYS),
            *(f"model.{key}" for key in ModelSection.model_fields if key not in _USED_MODEL_KEYS),
            "training.balance",
            "training.loss",
            "training.pairs_per_step",
        ]
        return dict.fromkeys(keys, "field_extraction has no use for it")

    def build_model(self, run: Run) -> FieldTagger:
        return build_model(run.recipe, FieldSpec.from_json(run.spec))

    def read_data(self, recipe: Recipe, data: DataSource, resumed: Run | None) -> FieldTrainingData:
        return FieldTrainingData(recipe, _folder(data), resumed)

    def evaluate_run(self, run: Run, model: nn.Module, data: DataSource, split: str) -> Evaluation:
        return evaluate_run(run, model, _folder(data), split)

    def evaluate_file(self, model: Model, data: DataSource, split: str) -> Evaluation:
        return evaluate_file(model, _folder(data), split)

    def export(self, run: Run, model: nn.Module, path: Path, opset: int) -> Report:
        return export_field_model(run, model, path, opset)


def _folder(data: DataSource) -> Path | None:
    if data is not None and not isinstance(data, Path):
        raise InputError(f"field_extraction takes the path of a folder, not {type(data).__name__}")
    return data
