import numpy as np
import pytest

import dense
import toys
from gnnserve.base.errors import InputError
from gnnserve.runtime import Predictor
from gnnserve.train.evaluation import evaluate
from gnnserve.train.exporting import export_run
from gnnserve.train.graph_tasks.model import build_model, predict_all
from gnnserve.train.graph_tasks.single_graph import shortcut
from gnnserve.train.graph_tasks.survey import survey
from gnnserve.train.recipe import check_recipe, load_recipe
from toys import fit


@pytest.mark.parametrize(
    ("split", "change", "cause"),
    [
        ("train", {"y": ["plus"]}, "y has 1 entries, but the graph has 2 nodes"),
        ("train", {"y": [[0, 2], [None, 1]]}, "must hold 0, 1 or null"),
        ("train", {"y": ["plus", 1]}, r"y\[1\] is 1, unlike the first"),
        ("val", {"y": [0, 1]}, "labels of another type"),
        ("val", {"y": [0.5, 1]}, "a class is a whole number"),
        ("test", {"y": [[0, 1], [1, 1]]}, "must hold one class"),
        ("test", {"x": [[1, 3, 0], [1, 3, 0]]}, r"x has the shape \[2, 3\]"),
        ("train", {"x": [[float("nan"), 3], [1, 3]]}, "NaN"),
        ("train", {"x": [[1, 3.5], [1, 3]]}, "a category is a whole number"),
        ("val", {"train_mask": [1, 0], "val_mask": [1, 1]}, "overlap"),
        ("train", {"train_mask": [1]}, "train_mask must be"),
    ],
)
def test_bad_data_is_named_before_training_starts(split, change, cause, tmp_path):
    data = toys.write_problem(tmp_path / "data", "nodes")
    bad = {"x": [[1, 3], [1, 3]], "edge_index": [], "y": ["plus", "minus"]} | change
    toys.write_lines(data / f"{split}.jsonl", [*toys.graphs("nodes", 2), bad])
    with pytest.raises(ValueError, match=f"{split}.jsonl:3: .*{cause}"):
        fit(data, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def masked_graph(nodes=300):
    random = np.random.default_rng(0)
    split = random.integers(20, size=nodes)
    return {
        "x": (random.random((nodes, 90)) < 0.03).astype(int).tolist(),
        "edge_index": random.integers(nodes, size=(2, 350)).tolist(),
        "y": [int(node % 3) if part < 3 else None for node, part in enumerate(split)],
        **{
            f"{name}_mask": (split == at).tolist()
            for at, name in enumerate(("train", "val", "test"))
        },
    }


def test_masks_on_one_graph_and_the_shortcut_is_exact(tmp_path):
    path = toys.write_lines(tmp_path / "graph.jsonl", [masked_graph()])
    fit(path, tmp_path / "run", "data.source=files", recipe="diaggcn-cora")
    assert evaluate(tmp_path / "run", path, device="cpu").count == 1
    recipe = load_recipe("diaggcn-cora", ["data.source=files"])
    spec, (whole,), _ = survey(recipe, path)
    model, cut = build_model(recipe, spec).eval(), shortcut(whole, recipe)
    assert cut.sparse and len(cut.mask) < 100
    outputs = [predict_all(model, spec, [e])[0][e.mask] for e in (whole, cut)]
    dense.assert_close(*outputs, 1e-6)


def test_a_graph_without_a_test_mask_has_no_test_split(tmp_path):
    graph = {key: value for key, value in masked_graph().items() if key != "test_mask"}
    path = toys.write_lines(tmp_path / "graph.jsonl", [graph])
    fit(path, tmp_path / "run", "data.source=files", recipe="diaggcn-cora")
    with pytest.raises(FileNotFoundError, match="no graph with a test_mask"):
        evaluate(tmp_path / "run", path, device="cpu")


@pytest.mark.slow
def test_tables_train_and_their_columns_are_matched_by_name(tmp_path):
    data = toys.write_problem(tmp_path / "lines", "nodes")
    for seed, split in enumerate(("train", "val")):
        toys.write_tables(tmp_path / "tables" / split, toys.graphs("nodes", 20, seed), ";")
    fit(
        tmp_path / "tables",
        tmp_path / "run",
        "data.categorical=[Kind]",
        recipe=data / "recipe.toml",
    )
    export_run(tmp_path / "run", tmp_path / "m.onnx")
    spec = Predictor(tmp_path / "m.onnx", "cpu").schema.inputs["x"]
    assert (spec.columns, spec.categories) == (("sign", "kind"), {1: [3, 5, 9]})
    assert evaluate(tmp_path / "m.onnx", tmp_path / "tables", "val", "cpu").count == 20


NODES = check_recipe({"task": "node_classification"}, "test")


def write_splits(folder, **splits):
    for split, graphs in splits.items():
        toys.write_lines(folder / f"{split}.jsonl", graphs)
    return folder


def test_without_a_train_mask_training_keeps_off_the_other_masks(tmp_path):
    graph = {"x": [[0], [1], [2], [3]], "edge_index": [], "y": [0, 1, 0, 1]}
    graph |= {"val_mask": [0, 0, 1, 0], "test_mask": [0, 0, 0, 1]}
    _, (training,), _ = survey(NODES, toys.write_lines(tmp_path / "graph.jsonl", [graph]))
    assert training.mask.tolist() == [True, True, False, False]


def test_labels_that_two_splits_share_are_reported(tmp_path, caplog):
    graphs = toys.graphs("nodes", 6)
    survey(NODES, write_splits(tmp_path, train=graphs[:3], val=graphs[3:]))
    assert "warning" not in caplog.text
    survey(NODES, write_splits(tmp_path, val=graphs[2:]))
    assert "val scores labels that train has too, in 1 of its 4 graphs" in caplog.text


def test_data_that_is_passed_over_is_reported(tmp_path, caplog):
    (tmp_path / "train").mkdir()
    survey(NODES, toys.write_problem(tmp_path, "nodes"))
    assert "train is not read, as there is also train.jsonl" in caplog.text


def test_edge_features_are_not_dropped_because_the_first_graph_lacks_them(tmp_path):
    graphs = toys.graphs("nodes", 3)
    del graphs[0]["edge_attr"]
    with pytest.raises(InputError, match=r"train.jsonl:1: edge_attr is missing, though .*:2 has"):
        survey(NODES, write_splits(tmp_path, train=graphs, val=graphs))


def test_named_features_are_matched_by_name_in_every_training_graph(tmp_path):
    def node_link(**features):
        return {"nodes": [{"id": n, **features, "y": n} for n in (0, 1)], "edges": []}

    write_splits(tmp_path, train=[node_link(a=1, b=2), node_link(b=4, a=3)])
    _, training, _ = survey(NODES, write_splits(tmp_path, val=[node_link(a=5, b=6)]))
    assert [example.arrays["x"][0].tolist() for example in training] == [[1, 2], [3, 4]]
    write_splits(tmp_path, train=[node_link(a=1, b=2), node_link(a=3, c=4)])
    with pytest.raises(InputError, match=r"train.jsonl:2: x has the columns a, c"):
        survey(NODES, tmp_path)


def test_in_tables_a_number_is_a_name_if_other_classes_are(tmp_path):
    for split, rows in (("train", "g,0,1,1\nh,0,2,2\nk,0,3,2b\n"), ("val", "g,0,4,2\nh,0,5,1\n")):
        (tmp_path / split).mkdir()
        (tmp_path / split / "nodes.csv").write_text("graph,id,a,y\n" + rows)
        (tmp_path / split / "edges.csv").write_text("graph,source,target\ng,0,0\n")
    spec, _, validation = survey(NODES, tmp_path)
    assert spec.classes == ["1", "2", "2b"]
    assert [example.y.tolist() for example in validation] == [[1], [0]]
