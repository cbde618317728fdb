"""The web pages and their static files."""

from pathlib import Path

from .examples import RECEIPT
from .responses import Response, json_response

_STATIC = Path(__file__).with_name("static")
_MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'"
    ),
    "X-Content-Type-Options": "nosniff",
}


def pages() -> dict[str, Response]:
    """Return the answer for each page and static file, by its path."""
    files = {"/": _STATIC / "index.html", "/docs": _STATIC / "docs.html"}
    for file in _STATIC.iterdir():
        if file.suffix in _MEDIA_TYPES:
            files[f"/static/{file.name}"] = file
    answers = {path: _file_response(file) for path, file in files.items()}
    return answers | {
        "/static/example.json": json_response(RECEIPT),
        "/static/sample.jpg": Response([(_STATIC / "sample.jpg").read_bytes()], "image/jpeg"),
    }


def _file_response(file: Path) -> Response:
    media_type = f"{_MEDIA_TYPES[file.suffix]}; charset=utf-8"
    return Response([file.read_bytes()], media_type, headers=_HEADERS)
