"""The output of other OCR engines: Tesseract's TSV, and Textract's and Google Vision's JSON."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from ....base.errors import InputError
from ...document import MAX_BOXES, Document, check_limit
from ..upright import Word, page_boxes
from . import textract, vision

_UNKNOWN_ENGINE = (
    'JSON of no known engine: expected a document with a "boxes" list, Textract\'s "Blocks", or '
    'Google Vision\'s "textAnnotations" or "fullTextAnnotation"'
)


def parse_json_output(record: Any) -> Document:
    """Read an engine's parsed JSON: one reply, or a list of the replies for one document."""
    parts = record if isinstance(record, list) else [record]
    if not all(isinstance(part, Mapping) for part in parts):
        raise InputError(_UNKNOWN_ENGINE)
    if any(map(textract.recognises, parts)):
        return _document("Textract", textract.words(parts), same_scale=False)
    if any(map(vision.recognises, parts)):
        return _document("Google Vision", vision.words(parts), same_scale=True)
    raise InputError(_UNKNOWN_ENGINE)


def _document(engine: str, words: Iterator[tuple[int, Word]], same_scale: bool) -> Document:
    """Collect `(page, word)` pairs. JSON of the wrong shape fails here, as they are produced."""
    try:
        collected = list(islice(words, MAX_BOXES + 1))
    except KeyError as error:
        raise InputError(f"it looks like {engine} output, but an entry has no {error}") from None
    except (TypeError, AttributeError):
        raise InputError(f"it looks like {engine} output, but a value has the wrong type") from None
    check_limit(len(collected), MAX_BOXES, "boxes or more")
    pages = defaultdict(list)
    for page, word in collected:
        pages[page].append(word)
    boxes = (box for page in pages for box in page_boxes(pages[page], page, same_scale))
    return Document(tuple(boxes))
