"""Small versions of the gallery's models, from an unchanged module to `Predictor`'s answer."""

import pytest

from gallery import MODELS
from gallery_table import RIGHT, served, verdict
from gnnserve.export import export_model

# Each of these mixes the graphs of a batch, or cannot be shown not to.
ONE_AT_A_TIME = {
    "cgcnn",
    "dcrnn",
    "han",
    "lightgcn",
    "lstm-median",
    "neighbor-loader",
    "relbench",
    "visnet-forces",
}


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_is_served_rightly(name, tmp_path):
    entry, path = MODELS[name], tmp_path / "m.onnx"
    for package in entry.needs:
        pytest.importorskip(package)
    module = entry.build(small=True)
    report = export_model(module, entry.example(small=True), path, **entry.options(small=True))
    assert report.mergeable == (name not in ONE_AT_A_TIME), report.merge_obstacle
    assert not report.untested_ops
    graphs = [entry.graph(seed, small=True) for seed in range(4)]
    assert verdict(module, graphs, served(path, graphs)) == RIGHT
