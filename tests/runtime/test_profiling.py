import json
from collections import Counter
from pathlib import Path

import pytest

import toys
from gnnserve.graphs import InputError
from gnnserve.runtime import native
from gnnserve.runtime.model import Model
from gnnserve.runtime.profiling import PASSES, op_times, profile_files, quickest_events

STORED = Path(__file__).parents[1] / "stored" / "2"
MODEL, GRAPHS = STORED / "graphs.onnx", STORED / "data" / "val.jsonl"


def event(name, op, microseconds, shape):
    details = {"op_name": op, "output_type_shape": [{"float": shape}]}
    return {"cat": "Node", "name": name, "dur": microseconds, "args": details}


def test_the_best_time_of_each_node_is_added_up_by_op_and_width():
    events = [{"cat": "Session", "name": "model_run"}]
    for delay in range(PASSES):
        events += [
            event("a", "Linear", 100 + 1000 * delay, [5, 8]),
            event("b", "Linear", 200 + 1000 * (PASSES - 1 - delay), [9, 8]),
            event("c", "Linear", 100, [9, 1]),
            event("d", "Atan", 600, [9, 8]),
        ]
    found = [vars(each).values() for each in op_times(quickest_events(events))]
    assert list(map(tuple, found)) == [
        ("Atan", False, 1, [9, 8], 0.6, 0.6),
        ("Linear", True, 2, [9, 8], 0.3, 0.3),
        ("Linear", True, 1, [9, 1], 0.1, 0.1),
    ]


def test_every_node_on_the_kernels_is_listed():
    profile = profile_files(MODEL, str(GRAPHS))
    assert profile.graphs == len(GRAPHS.read_text().splitlines())
    on_kernels = sum(each.nodes for each in profile.ops if each.on_kernels)
    assert on_kernels == sum(Model(MODEL, "cpu").metadata.ops.values())
    assert 0 < profile.unfused_share < 1


def test_without_kernels_nothing_is_fused():
    with native.forcing_kernels(native.OFF):
        assert profile_files(MODEL, str(GRAPHS)).unfused_share == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "message"), [("", "holds no graphs"), ("{", ":1: "), ('{"x": []}', ":1: ")]
)
def test_bad_graphs_are_refused_with_their_place(text, message, tmp_path):
    (tmp_path / "bad.jsonl").write_text(text)
    with pytest.raises(InputError, match=f"bad.jsonl.*{message}"):
        profile_files(MODEL, str(tmp_path / "bad.jsonl"))


@pytest.mark.slow
def test_the_command_prints_a_table_or_json():
    shown = toys.cli("inspect", MODEL, "--profile", GRAPHS).stdout
    summary, titles, *rows, rest = shown.splitlines()
    as_json = json.loads(toys.cli("inspect", MODEL, "--profile", GRAPHS, "--json").stdout)
    assert titles.split()[:4] == ["share", "ms", "nodes", "op"]
    assert f"({native.chosen_kernels()}, fp32)" in summary
    assert Counter(row.split()[3] for row in rows) <= Counter(each["op"] for each in as_json["ops"])
    shares = [float(row.split("%")[0]) for row in rows]
    assert shares == sorted(shares, reverse=True)
    assert sum(shares) + float(rest.split("%")[0]) == pytest.approx(100, abs=21 * 0.05)  # Rounding
    assert len(rows) == 20 < len(as_json["ops"]) and "in quicker ops" in rest
