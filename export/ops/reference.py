"""Writes the generated tables of `docs/ops.md`.

python -m gnnserve.export.ops.reference docs/ops.md
"""

import re
import sys
from itertools import groupby
from pathlib import Path

from onnx_ir import DataType

from .fused import OPCODES
from .signature import Parameter
from .table import OPS


def with_current_tables(page: str) -> str:
    """Return `page` with a fresh table after each of its `<!-- generated: NAME -->` lines."""
    tables = {"ops": _op_rows(), "steps": _step_rows()}

    def fresh(found: re.Match[str]) -> str:
        header, *rows = tables[found[2]]
        lines = (header, ["---"] * len(header), *rows)
        return found[1] + "".join(f"| {' | '.join(cells)} |\n" for cells in lines)

    return re.sub(r"(<!-- generated: (\w+) -->\n\n)(?:\|.*\n)+", fresh, page)


def _op_rows() -> list[list[str]]:
    rows = [["Op", "Inputs", "Outputs", "Meaning"]]
    for name, op in OPS.items():
        sides = [", ".join(map(_describe, side)) for side in (op.arguments, op.results)]
        rows.append([f"`{name}`", *sides, op.summary])
    return rows


def _describe(parameter: Parameter) -> str:
    kind = "float" if parameter.dtype == DataType.FLOAT else "int"
    return f"`{parameter.name}` {kind}\\[{', '.join(map(str, parameter.axes))}\\]"


def _step_rows() -> list[list[str]]:
    rows = [["Opcode", "Values", "Inputs", "Numbers", "Result"]]
    for opcode, names in groupby(OPCODES, key=OPCODES.__getitem__):
        lists = (names, opcode.values, opcode.inputs, opcode.numbers)
        rows.append([*(", ".join(f"`{name}`" for name in each) for each in lists), opcode.summary])
    return rows


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_current_tables(path.read_text(encoding="utf-8")), encoding="utf-8")
