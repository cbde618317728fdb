"""Builds the `FieldTagger` of a recipe, and runs it on documents."""

from collections.abc import Sequence

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ...base.errors import InputError
from ...model_zoo import FieldTagger
from ...receipts.decoding.fields import Field, decode
from ...receipts.encoding import features
from ...receipts.encoding.layout import Layout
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
        alphabet=features.ALPHABET,
        node_features=features.node_features(spec.feature_version),
        edge_features=features.EDGE_FEATURES,
        fields=len(spec.fields),
        width=architecture.width,
        layers=architecture.layers,
        norms=architecture.norms,
        dropout=architecture.dropout,
    )


def extract_all(
    model: nn.Module, spec: FieldSpec, examples: Sequence[Example]
) -> list[dict[str, Field | None]]:
    """Return the fields that the model reads from each example. It must be in evaluation mode."""
    answers = []
    for example in examples:
        layout = features.layout_for(example.document, spec.feature_version)
        if layout:
            answers.append(decode(layout, character_scores(model, spec, layout), spec.fields))
        else:  # The document has no text.
            answers.append(dict.fromkeys(spec.fields))
    return answers


@torch.no_grad()
def character_scores(model: nn.Module, spec: FieldSpec, layout: Layout) -> NDArray:
    """Return the model's scores for one document: `[characters, fields, 3]`."""
    inputs = features.encode(layout, spec.feature_version)
    return model(**model_inputs(model, inputs)).cpu().numpy()


def model_inputs(model: nn.Module, inputs: features.Inputs) -> dict[str, Tensor]:
    """Return the arrays as tensors on the model's device."""
    device = next(model.parameters()).device
    return {name: torch.from_numpy(array).to(device) for name, array in inputs.items()}
