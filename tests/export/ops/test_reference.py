"""The generated tables of docs/ops.md are current."""

from pathlib import Path

from gnnserve.export.ops import OPS, fused, reference

PAGE = Path(__file__).parents[3] / "docs" / "ops.md"


def test_the_page_is_current():
    page = PAGE.read_text(encoding="utf-8")
    assert page == reference.with_current_tables(page), reference.__doc__
    assert all(f"`{name}`" in page for name in (*OPS, *fused.OPCODES))
