"""Turns an exception into an HTTP status, by whose fault it is."""

import logging

from ..base.errors import InputError, ModelError, TooLargeError
from . import metrics
from .responses import Response, json_response

log = logging.getLogger(__name__)


class Refusal(Exception):
    """Refuses a whole request with a given status."""

    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers or {}


def error_response(error: Exception, route: str) -> Response:
    """Return `{"error": MESSAGE}` with the status for `error`. A fault of ours is logged."""
    if isinstance(error, InputError):
        error = Refusal(413 if isinstance(error, TooLargeError) else 422, str(error))
    if isinstance(error, Refusal):
        metrics.REFUSALS.labels(error.status).inc()
        return json_response({"error": str(error)}, error.status, error.headers)

    if isinstance(error, ModelError | MemoryError):
        cause = "model" if isinstance(error, ModelError) else "memory"
        message = str(error) if cause == "model" else "the server ran out of memory"
        log.error("%s: %s", route, message)
    else:
        cause = "bug"
        message = f"gnnserve failed with {type(error).__name__}; the server's log has the details"
        log.error("%s: gnnserve failed", route, exc_info=error)
    metrics.FAULTS.labels(cause).inc()
    return json_response({"error": message}, 500)
