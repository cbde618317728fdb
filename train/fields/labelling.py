"""Prepares a real document for training, by finding its answers in its text."""

from dataclasses import replace

from ...receipts.decoding.sums import TABLE_OF_SUM
from ...receipts.document import Box, Document
from ...receipts.encoding.features import layout_for
from .block_labels import find_in_block
from .datasets.examples import Example
from .span_labels import respell
from .spec import FieldSpec
from .table_labels import mark_tables
from .unfound import Unfound

_MAX_LOST_SHARE = 1 / 3  # Of the rows of a table that is trained on.


def label(example: Example, spec: FieldSpec) -> tuple[Example, list[Unfound]]:
    """Return the example as augmentation needs it, and the answers that are not in its text.

    Its answers are then spelt as printed, and its tables are marked on its boxes. An answer that
    is not found becomes unlabelled.
    """
    standard = _standardised(example, spec)
    printed, missing = respell(standard, spec.fields, spec.feature_version)
    answers = dict(printed.answers)
    document = printed.document
    tables = {}
    lost = []  # The rows that are not in the text, each with its table.
    layout = layout_for(document, spec.feature_version)
    if layout and spec.reads_tables:
        for name in sorted(missing):
            if spec.fields[name] == "text" and (
                found := find_in_block(layout, standard.answers[name])
            ):
                answers[name] = found[0]
                missing.remove(name)
            # Where a tax is printed only as several lines, the model should find no span for it.
            elif len(example.tables.get(TABLE_OF_SUM.get(name, ""), ())) > 1:
                missing.remove(name)
        document, lost = mark_tables(layout, example.tables)
        for table, rows in example.tables.items():
            # A row that was not found may still be in the text, where it would be taught as none.
            if sum(name == table for name, _ in lost) <= _MAX_LOST_SHARE * len(rows):
                tables[table] = rows

    unfound = [Unfound(example.name, name, example.answers[name]) for name in sorted(missing)]
    unfound += [Unfound(example.name, table, " ".join(row.values())) for table, row in lost]
    unlabelled = example.unlabelled | missing
    labelled = replace(
        example, document=document, answers=answers, tables=tables, unlabelled=unlabelled
    )
    return labelled, unfound


def _standardised(example: Example, spec: FieldSpec) -> Example:
    """Return the example in capitals, and with upright `corners`, which augmentation moves."""
    boxes = tuple(
        Box(box.text.upper(), box.upright or box.corners, box.page)
        for box in example.document.boxes
        if box.text.strip()
    )
    answers = {name: text.upper() for name, text in example.answers.items() if name in spec.fields}
    return replace(example, document=Document(boxes), answers=answers)
