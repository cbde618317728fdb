"""Shows a caller's value in an error message."""


def quote(value: object, max_length: int = 40) -> str:
    """Return the start of a value's `repr`. `None` is shown as JSON spells it."""
    if value is None:
        return "null"
    try:
        return repr(value)[:max_length]
    except ValueError:  # Python refuses to write out an integer of over 4,300 digits.
        return "a value with too many digits to show"
