"""An answer other than 200, which always has the body `{"error": MESSAGE}`."""

from ..graphs import TooLargeError


class Refusal(Exception):
    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers or {}

    @classmethod
    def of(cls, error: ValueError) -> "Refusal":
        return cls(413 if isinstance(error, TooLargeError) else 422, str(error))
