"""The one refusal that callers treat apart from other bad input."""


class TooLargeError(ValueError):
    """Input that is well formed but past a stated limit. Over HTTP it is a 413."""
