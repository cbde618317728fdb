from pathlib import Path

from gnnserve.base.paths import expand
from gnnserve.graphs.readers import GRAPH_SUFFIXES


def test_folders_and_globs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in (
        "d/b.jsonl",
        "d/a/z.json",
        "d/notes.md",
        "d/.hidden.json",
        "d/o.jsonl.partial/r.json",
        "[1].json",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    found = expand(["d", "d/*.jsonl", "[1].json"], GRAPH_SUFFIXES)
    assert [*map(str, found)] == ["d/a/z.json", "d/b.jsonl", "d/b.jsonl", "[1].json"]


def test_all_that_a_folder_leaves_out_is_named(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    names = ["a.json", "_DSC1.json", ".b.json", "c.md", "_temporary/d.json"]
    for name in names:
        Path("d", name).parent.mkdir(parents=True, exist_ok=True)
        Path("d", name).touch()
    Path("d/link").symlink_to(tmp_path / "d")
    assert expand(["d"], (".json",)) == [Path("d/a.json")]
    for name in ("_DSC1.json", ".b.json", "c.md", "_temporary", "link"):
        assert f"d/{name}" in caplog.text
    found = expand(["d"], (".json",), underscored_files=True)
    assert found == [Path("d/_DSC1.json"), Path("d/a.json")]


def test_an_unfinished_job_is_no_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("d/o.jsonl.partial/shards").mkdir(parents=True)
    for name in ("a.jsonl", "o.jsonl.partial/.state.json", "o.jsonl.partial/shards/0.jsonl"):
        Path("d", name).touch()
    for inputs in (["d/*"], ["**/*.jsonl"], ["d/a.jsonl", "d/o.jsonl.partial"]):
        assert expand(inputs, GRAPH_SUFFIXES) == [Path("d/a.jsonl")]
