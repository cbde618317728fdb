"""The docs' examples run, their links lead somewhere, and their lists are complete."""

import csv
import json
import os
import re
import shutil
import signal
import subprocess
import tomllib
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path
from statistics import geometric_mean

import pytest

import public_api
import toys
from servers import free_port, serving

README, DOCS = toys.ROOT / "README.md", toys.ROOT / "docs"
PAGES = [README, toys.ROOT / "receipts" / "MODEL_CARD.md", *sorted(DOCS.glob("*.md"))]
STORED_MODEL = toys.ROOT / "tests" / "stored" / "2" / "graphs.onnx"
FENCED_BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
EXAMPLE_PORT = re.compile(r"(?<=127\.0\.0\.1:)3000|(?<=localhost:)3000|(?<=--port )3000")
PUBLIC_PACKAGES = "export graphs graphs.readers model_zoo receipts runtime runtime.jobs serve train"


def code_of(page, language):
    """A page's blocks in one language as one program, with each line at its own line number."""
    text, lines = page.read_text(), []
    for block in FENCED_BLOCK.finditer(text):
        if block[2] == language:
            lines += [""] * (text.count("\n", 0, block.start(3)) - len(lines))
            lines += [line.removeprefix(block[1]) for line in block[3].splitlines()]
    return "\n".join(lines)


def prose_of(page):
    return FENCED_BLOCK.sub("", page.read_text())


def run_python_blocks(page, folder):
    """Run the blocks in order, in a folder with `examples/` and a small model, `m.onnx`.

    If they name the default port, that model is served as `mine`, on a free port in its place.
    """
    shutil.copytree(toys.ROOT / "examples", folder / "examples")
    shutil.copy(STORED_MODEL, folder / "m.onnx")
    source = code_of(page, "python")
    assert not re.search(r"\b(import|from) ray\b", source), "Ray reaches out: see development.md"
    with ExitStack() as stack:
        if EXAMPLE_PORT.search(source):
            server = stack.enter_context(serving(folder, f"mine={STORED_MODEL}"))
            source = EXAMPLE_PORT.sub(str(server.port), source)
        stack.enter_context(pytest.MonkeyPatch.context()).chdir(folder)
        exec(compile(source, page, "exec"), {"__name__": "__main__"})


def each_page(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.mark.slow
@each_page([page for page in PAGES if page != README and code_of(page, "python")])
def test_the_python_examples_run(page, tmp_path):
    run_python_blocks(page, tmp_path)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_readme_goes_from_a_pyg_model_to_a_served_answer(tmp_path):
    run_python_blocks(README, tmp_path)
    script = EXAMPLE_PORT.sub(str(free_port()), code_of(README, "sh")) + "\nwait"
    path = f"{Path(toys.GNNSERVE).parent}{os.pathsep}{os.environ['PATH']}"
    with subprocess.Popen(
        ["sh", "-c", script],
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "no_proxy": "127.0.0.1"},
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as shell:
        try:
            printed, _ = shell.communicate(timeout=120)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    assert [len(row) for row in json.loads(printed)["outputs"]["output"]] == [2, 2]


def anchors_of(page):
    """The anchors that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def dead_links(page):
    text = re.sub(r"`[^`]*`", "", prose_of(page))
    for link in re.findall(r'(?:\]\(|src=")(?!\w+:)([^)"\s]+)', text):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            yield link


def missing_paths(page):
    """Paths from the repository's root that the page names in backticks or in a command."""
    folders = "base cli export graphs model_zoo receipts runtime serve train benchmarks docs"
    start = "|".join([*folders.split(), "examples", "scripts", "tests", r"\.ci"])
    paths = re.findall(rf"(?:`|python |pytest )((?:{start})/[\w./*-]*)[`\s:]", page.read_text())
    made_by_users = {line.strip("/") for line in (toys.ROOT / ".gitignore").read_text().split()}
    paths = [path.rstrip("/") for path in paths]
    return [path for path in paths if path not in made_by_users and not any(toys.ROOT.glob(path))]


@each_page(PAGES)
def test_links_and_paths_exist(page):
    assert [*dead_links(page), *missing_paths(page)] == []


def test_dead_links_and_paths_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `b`\n[1](#a-b) [2](#c) [3](gone.md) `base/errors.py` `base/gone.py`\n")
    assert [*dead_links(page), *missing_paths(page)] == ["#c", "gone.md", "base/gone.py"]


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", README.read_text()))
    assert {page.name for page in DOCS.glob("*.md")} - linked == set()


def names_in_the_reference():
    """Each section is a module, and the first cell of each row holds names in it."""
    for section in (DOCS / "reference.md").read_text().split("\n## ")[1:]:
        module = re.match(r"`(gnnserve[\w.]*)`", section)
        for cell in re.findall(r"^\| (`.*?) \|", section, re.MULTILINE):
            for name in re.findall(r"`([\w.]+)", cell):
                yield f"{module[1]}.{name}" if module else name


def test_the_reference_lists_every_public_name():
    public = set(json.loads((toys.ROOT / "tests" / "released_api.json").read_text())["python"])
    for package in PUBLIC_PACKAGES.split():
        module = import_module(f"gnnserve.{package}")
        public |= {f"{module.__name__}.{name}" for name in getattr(module, "__all__", ())}
    for page in PAGES:
        for module, names in re.findall(r"from (gnnserve\S*) import (.*)", page.read_text()):
            public |= {f"{module}.{name}" for name in re.findall(r"\w+", names)}
    listed = set(names_in_the_reference())
    assert public - listed == set()
    for name in listed:
        public_api.resolve(name)


def test_the_licences_page_names_every_dependency():
    project = tomllib.loads((toys.ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    requirements = project["dependencies"] + extras["train"] + extras["chem"] + extras["ray"]
    names = {re.match(r"[\w-]+", requirement)[0] for requirement in requirements}
    assert names - set(re.findall(r"`([\w-]+)`", (DOCS / "licences.md").read_text())) == set()


def test_the_speed_summary_is_that_of_the_data_file():
    with (DOCS / "speed.csv").open() as file:
        cases = list(csv.DictReader(file))
    page = (DOCS / "speed.md").read_text()
    assert len({case["machine"] for case in cases}) == 1
    columns = "model ours_ms eager_ms torch_compile_ms stock_export_ms openvino_ms".split()
    shown = [case for case in cases if (case["work"], case["threads"]) == ("32 receipts", "1")]
    assert len(shown) == 7
    for case in shown:
        cells = [case[column] for column in (*columns, "speedup_over_fastest_peer")]
        assert f"| {' | '.join(cells)} |" in page
    for threads in ("1", "2"):
        speedups = [float(c["speedup_over_fastest_peer"]) for c in cases if c["threads"] == threads]
        stated = re.search(rf"^\| {threads} \| (\S+) \| (\S+) ", page, re.MULTILINE).groups()
        expected = [geometric_mean(speedups), min(speedups)]
        assert [*map(float, stated)] == pytest.approx(expected, rel=0.005)


def test_the_gallery_summary_is_that_of_its_data_file():
    with (DOCS / "gallery-speed.csv").open() as file:
        cases = [case for case in csv.DictReader(file) if case["model"] != "lightgcn-stored"]
    section = (DOCS / "speed.md").read_text().partition("## The gallery")[2]
    for threads in ("1", "2"):
        speedups = [float(case["speedup"]) for case in cases if case["threads"] == threads]
        assert f"| {threads} | {geometric_mean(speedups):.2f} |" in section
