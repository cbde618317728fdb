"""The five graph tasks, which all train a `GraphModel`."""

from dataclasses import dataclass
from pathlib import Path

from torch import nn

from ...base.errors import InputError
from ...export.pipeline import Report
from ...model_zoo import GraphModel
from ...runtime.model import Model
from ..recipe import Recipe
from ..run_folder import Run
from ..task import DataSource, Evaluation
from .evaluation import evaluate_file, evaluate_run
from .export import export_graph_model
from .model import build_model
from .spec import GRAPH_PREDICTION, LEVELS, TaskSpec
from .training_data import GraphTrainingData

# The keys that only some layers read, with those layers.
_LAYER_KEYS = {
    "data.edge_categorical": ("gated_gcn",),
    "model.feed_forward": ("gcn", "gat", "gated_gcn", "mlp"),
    "model.heads": ("gat", "diag_gcn"),
    "model.last_heads": ("gat", "diag_gcn"),
    "model.hops": ("diag_gcn",),
    "model.attention": ("diag_gcn",),
    "model.rescaling": ("diag_gcn",),
    "model.encoder": ("diag_gcn",),
}


@dataclass(frozen=True)
class GraphTask:
    """The `Task` that classifies nodes, edges, pairs or graphs, or regresses on graphs."""

    name: str

    def ignored_keys(self, recipe: Recipe) -> dict[str, str]:
        # A recipe that gives a width for each of several layers holds the keys of all of them.
        width = recipe.model.width
        layers = {recipe.model.layer, *(width if isinstance(width, dict) else ())}
        ignored = {
            key: f"the layer {recipe.model.layer} has no use for it"
            for key, readers in _LAYER_KEYS.items()
            if layers.isdisjoint(readers)
        }
        if not recipe.data.edge_features:
            ignored["data.edge_categorical"] = "data.edge_features is false"
        if recipe.data.source == "collab":
            ignored["data.share"] = "collab is one graph"
        if LEVELS[self.name] != "graphs":
            ignored["model.pooling"] = f"{self.name} does not pool nodes into graphs"
        if self.name != "link_prediction":
            ignored["training.pairs_per_step"] = f"{self.name} has no pairs"
        if self.name not in ("graph_regression", GRAPH_PREDICTION):
            ignored["training.loss"] = f"{self.name} always uses the cross-entropy"
        if recipe.data.source == "molecules":
            for key in ("data.categorical", "data.edge_categorical", "data.scaling"):
                ignored[key] = "every feature of a molecule is a category"
        if self.name == "graph_regression":
            ignored["training.balance"] = f"{self.name} has no classes"
        return ignored

    def build_model(self, run: Run) -> GraphModel:
        return build_model(run.recipe, TaskSpec.from_json(run.spec))

    def read_data(self, recipe: Recipe, data: DataSource, resumed: Run | None) -> GraphTrainingData:
        if recipe.training.start_from or recipe.data.generated or recipe.data.kinds:
            raise InputError("start_from, generated and kinds are for field_extraction alone")
        return GraphTrainingData(recipe, data, resumed)

    def evaluate_run(self, run: Run, model: nn.Module, data: DataSource, split: str) -> Evaluation:
        return evaluate_run(run, model, data, split)

    def evaluate_file(self, model: Model, data: DataSource, split: str) -> Evaluation:
        return evaluate_file(self.name, model, data, split)

    def export(self, run: Run, model: nn.Module, path: Path, opset: int) -> Report:
        assert isinstance(model, GraphModel)
        return export_graph_model(run, model, path, opset)
