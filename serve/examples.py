"""A made-up receipt, for the warm-up, the API's docs and the web page."""

# The lines of the receipt. Each is its texts, with the x coordinate at which each starts.
_LINES = [
    [("MAPLE LANTERN BAKERY SDN BHD", 60)],
    [("(1234567-X)", 170)],
    [("NO. 18, JALAN MERPATI 4,", 90)],
    [("47100 PUCHONG, SELANGOR", 95)],
    [("TEL: 03-5550 0142", 130)],
    [("TAX INVOICE", 170)],
    [("DATE: 14/03/2026", 20), ("TIME: 09:41", 330)],
    [("SOURDOUGH LOAF", 20), ("1", 300), ("14.50", 410)],
    [("KAYA BUN", 20), ("3", 300), ("8.40", 423)],
    [("TOTAL", 20), ("RM", 350), ("22.90", 410)],
    [("CASH", 20), ("50.00", 410)],
    [("CHANGE", 20), ("27.10", 410)],
    [("THANK YOU", 185)],
]
_CHARACTER_WIDTH = 13
_TEXT_HEIGHT = 22
_LINE_SPACING = 32
_TOP_MARGIN = 20


def _corners(text: str, left: int, line_number: int) -> list[int]:
    top = _TOP_MARGIN + _LINE_SPACING * line_number
    return [left, top, left + _CHARACTER_WIDTH * len(text), top + _TEXT_HEIGHT]


RECEIPT = {
    "id": "example",
    "boxes": [
        {"text": text, "box": _corners(text, left, line_number)}
        for line_number, line in enumerate(_LINES)
        for text, left in line
    ],
}
