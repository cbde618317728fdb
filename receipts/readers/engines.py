"""The output of other OCR engines: Tesseract's TSV, and Textract's and Google Vision's JSON."""

import csv
import io
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from reprlib import repr as show
from typing import Any

from ...base.errors import InputError
from ..document import MAX_BOXES, Box, Document, check_limit, coordinate, page_number
from .upright import Word, page_boxes

_TESSERACT = ("left", "top", "width", "height", "text")
_TITLE_LINES = 20
_UNKNOWN = (
    'JSON of no known engine: expected a document with a "boxes" list, Textract\'s "Blocks", or '
    'Google Vision\'s "textAnnotations" or "fullTextAnnotation"'
)

Words = Iterator[tuple[int, Word]]  # Each with its page.


def parse_tesseract(text: str) -> Document | None:
    """The words of Tesseract's TSV, or `None` if no line near the top is its header."""
    lines = io.StringIO(text, newline=None)
    for start, line in enumerate(islice(lines, _TITLE_LINES), 1):
        separator = max("\t,;", key=line.count)
        names = [name.strip(' \n"').lower() for name in line.split(separator)]
        if set(_TESSERACT) <= set(names):
            # Tesseract never quotes, and a word may start with a quote. A spreadsheet does quote.
            quoting = csv.QUOTE_NONE if separator == "\t" and '"' not in line else csv.QUOTE_MINIMAL
            rows = csv.reader(lines, delimiter=separator, quoting=quoting)
            try:
                boxes = (
                    _tesseract_box(names, row, f"line {start + rows.line_num}") for row in rows
                )
                return Document(tuple(islice(filter(None, boxes), MAX_BOXES + 1)))
            except csv.Error as error:
                raise InputError(f"line {start + rows.line_num}: {error}") from None
    return None


def _tesseract_box(names: list[str], row: list[str], place: str) -> Box | None:
    cells = dict(zip(names, row, strict=False))
    if "".join(row).strip() and len(row) < len(names) - 1:  # An editor may trim an empty text.
        raise InputError(f"{place}: expected {len(names)} cells, but found {len(row)}")
    if not cells.get("text", "").strip():
        return None

    def number(name: str, default: str = "") -> float:
        return coordinate(cells.get(name, default).replace(",", "."), f"{place}: {name}")

    left, top, width, height = map(number, _TESSERACT[:4])
    page = page_number(number("page_num", "1"), f"{place}: page_num")
    corners = (left, top, left + abs(width), top + abs(height))
    return Box(cells["text"], corners, page, doubt=_doubt(number("conf", "100") / 100))


def parse_json_output(record: Any) -> Document:
    """One response, or a list of those that make up one document."""
    parts = record if isinstance(record, list) and record else [record]
    if all(isinstance(part, Mapping) for part in parts):
        keys = set(parts[0])
        if keys & {"Blocks", "ExpenseDocuments"}:
            return _gather("Textract", _textract_words, parts, square=False)
        if keys & {"responses", "textAnnotations", "fullTextAnnotation"}:
            return _gather("Google Vision", _vision_words, parts, square=True)
        if keys & {"text_annotations", "full_text_annotation"}:
            return _gather("Google Vision", _vision_words, parts, square=True)
    raise InputError(_UNKNOWN)


def _gather(engine: str, read: Callable[[Any], Words], parts: Any, square: bool) -> Document:
    pages = defaultdict(list)
    try:
        words = list(islice(read(parts), MAX_BOXES + 1))
    except KeyError as error:
        raise InputError(f"it looks like {engine} output, but an entry has no {error}") from None
    except (TypeError, AttributeError):
        raise InputError(f"it looks like {engine} output, but a value has the wrong type") from None
    check_limit(len(words), MAX_BOXES, "boxes or more")
    for page, word in words:
        pages[page].append(word)
    return Document(tuple(box for page in pages for box in page_boxes(pages[page], page, square)))


def _textract_words(responses: Iterable[Any]) -> Words:
    holders = [part for whole in responses for part in whole.get("ExpenseDocuments", [whole])]
    blocks = [pair for holder in holders for pair in enumerate(holder["Blocks"])]
    kind = "WORD" if any(block["BlockType"] == "WORD" for _, block in blocks) else "LINE"
    page = 0
    for number, block in blocks:
        page += block["BlockType"] == "PAGE"
        if block["BlockType"] == kind:
            place, geometry = f"Blocks[{number}]", block["Geometry"]
            if "Polygon" in geometry:
                points = [(point["X"], point["Y"]) for point in geometry["Polygon"]]
            else:
                x, y, width, height = (
                    coordinate(geometry["BoundingBox"][side], f"{place}: {side}")
                    for side in ("Left", "Top", "Width", "Height")
                )
                points = [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]
            word = _word(block["Text"], points, block.get("Confidence", 100) / 100, place)
            yield page_number(block.get("Page", page or 1), f"{place}.Page"), word


def _vision_words(parts: Iterable[Any]) -> Words:
    """Each response is a page. Google's Python client writes its keys in snake case."""
    for number, response in enumerate(_vision_responses(parts), 1):
        if (response.get("error") or {}).get("message"):
            raise InputError(
                f"Google Vision reported an error: {show(response['error']['message'])}"
            )
        context = response.get("context") or {}
        page = page_number(_either(context, "pageNumber", "page_number") or number, "pageNumber")
        if full := _either(response, "fullTextAnnotation", "full_text_annotation"):
            for sheet in full["pages"]:
                for block in sheet.get("blocks", ()):
                    for paragraph in block.get("paragraphs", ()):
                        yield from ((page, word) for word in _vision_paragraph(paragraph, sheet))
        else:
            entries = _either(response, "textAnnotations", "text_annotations") or []
            for at, entry in enumerate(entries[1:], 1):  # The first holds the whole page.
                points = _vertices(_either(entry, "boundingPoly", "bounding_poly"), {})
                yield page, _word(entry["description"], points, 1, f"textAnnotations[{at}]")


def _vision_responses(parts: Iterable[Any]) -> list[Any]:
    for _ in ("files", "pages"):
        parts = [response for part in parts for response in part.get("responses", [part])]
    return list(parts)


def _vision_paragraph(paragraph: Any, sheet: Any) -> Iterator[Word]:
    """Vision cuts `£3.50` into four words, and says by a break where a space was printed."""
    text, points, confidence = "", [], 1.0
    for count, word in enumerate(paragraph["words"], 1):
        here = _vertices(_either(word, "boundingBox", "bounding_box"), sheet)
        points = [points[0], *here[1:3], points[-1]] if points else here
        text += "".join(symbol["text"] for symbol in word["symbols"])
        confidence *= word.get("confidence") or 1  # Plain text detection reports 0.
        last = next(reversed(word["symbols"]), {}).get("property") or {}
        if _either(last, "detectedBreak", "detected_break") or count == len(paragraph["words"]):
            yield _word(text, points, confidence, f"the word {show(text)}")
            text, points, confidence = "", [], 1.0


def _vertices(polygon: Any, sheet: Any) -> list[tuple[Any, Any]]:
    """A coordinate of 0 is left out. For a PDF, coordinates are shares of the page."""
    if shares := _either(polygon, "normalizedVertices", "normalized_vertices"):
        width, height = (coordinate(sheet.get(side, 1), side) for side in ("width", "height"))
        return [(p.get("x", 0) * float(width), p.get("y", 0) * float(height)) for p in shares]
    return [(point.get("x", 0), point.get("y", 0)) for point in polygon["vertices"]]


def _either(record: Any, camel: str, snake: str) -> Any:
    return record.get(camel) or record.get(snake)


def _word(text: Any, points: list[tuple[Any, Any]], confidence: float, place: str) -> Word:
    if not isinstance(text, str):
        raise InputError(f"{place}: the text must be a string, but is {show(text)}")
    if len(points) != 4:
        raise InputError(f"{place}: expected 4 corners, but found {len(points)}")
    quad = [[coordinate(value, f"{place}: a corner") for value in point] for point in points]
    return Word(text, quad, _doubt(confidence))


def _doubt(confidence: float) -> float:
    return 1 - confidence if 0 <= confidence <= 1 else 0.0
