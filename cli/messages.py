"""What a command tells the user apart from its results: messages and exit statuses."""

import sys

SOME_FAILED, NOTHING_DONE = 1, 2


def printable(text: str) -> str:
    """Return `text` as one line, in which a file name or a receipt cannot steer the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(text: str) -> None:
    """Print one line to standard error."""
    print(printable(text), file=sys.stderr)
