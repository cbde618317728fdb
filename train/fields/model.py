"""Builds the `FieldTagger` of a recipe, and runs it on documents."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ...base.errors import InputError
from ...model_zoo import FieldTagger
from ...receipts.decoding.reading import Reading, choose_reading
from ...receipts.decoding.receipt import Receipt, make_receipt
from ...receipts.decoding.tables import COLUMNS
from ...receipts.encoding import features
from ...receipts.encoding.characters import alphabet_size
from ..recipe import Recipe
from .datasets.examples import Example
from .spec import FieldSpec


def build_model(recipe: Recipe, spec: FieldSpec) -> FieldTagger:
    """Return the model, with random weights."""
    architecture = recipe.model.architecture()
    if architecture.layer != "gated_gcn":
        raise InputError(
            f"field_extraction needs model.layer = gated_gcn, not {architecture.layer}"
        )
    return FieldTagger(
        alphabet=alphabet_size(spec.feature_version),
        node_features=features.node_features(spec.feature_version),
        edge_features=features.edge_features(spec.feature_version),
        fields=len(spec.fields),
        width=architecture.width,
        layers=architecture.layers,
        norms=architecture.norms,
        dropout=architecture.dropout,
        columns=len(COLUMNS) if spec.reads_tables else 0,
    )


def extract_all(model: nn.Module, spec: FieldSpec, examples: Sequence[Example]) -> list[Receipt]:
    """Return what the model reads from each example. It must be in evaluation mode."""
    return [read(model, spec, example)[1] for example in examples]


@torch.no_grad()
def read(model: nn.Module, spec: FieldSpec, example: Example) -> tuple[Reading, Receipt]:
    """Return what the model chooses in one document, and the receipt that comes of it."""
    layout = features.layout_for(example.document, spec.feature_version)
    if layout is None:
        return Reading({}), Receipt(None, dict.fromkeys(spec.fields))
    inputs = features.encode(layout, spec.feature_version)
    outputs = named_outputs(model, model_inputs(model, inputs))
    arrays = {name: tensor.cpu().numpy() for name, tensor in outputs.items()}
    reading = choose_reading(layout, inputs["edge_index"], arrays, spec.fields)
    return reading, make_receipt(layout, reading, spec.fields)


def named_outputs(model: nn.Module, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
    """Run the model, and return its outputs under the names that they have in its export."""
    outputs = model(**inputs)
    return outputs if isinstance(outputs, dict) else {"output": outputs}


def model_inputs(model: nn.Module, inputs: features.Inputs) -> dict[str, Tensor]:
    """Return the arrays as tensors on the model's device."""
    device = next(model.parameters()).device
    return {name: torch.from_numpy(array).to(device) for name, array in inputs.items()}
