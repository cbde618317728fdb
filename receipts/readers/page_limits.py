"""The limits on the pages of pictures and PDFs, and on how large a page is rendered."""

import math

from ...base.errors import TooLargeError

MAX_PAGES = 50
MAX_PIXELS = 120_000_000  # A 108-megapixel phone photo is 12,000 by 9,000.
MAX_SIDE = 1_000_000  # Each row of a picture takes memory, however short it is.
PIXEL_LIMIT = f"the limit of {MAX_PIXELS // 10**6} megapixels"

_MAX_RENDERED_SIDE = 32_000  # OpenCV warps up to 32,766 pixels a side, and JPEG holds 65,500.


def check_pages(count: int) -> None:
    if count > MAX_PAGES:
        raise TooLargeError(f"it has more than the limit of {MAX_PAGES} pages")


def check_pixels(width: int, height: int) -> None:
    picture = f"a picture of {width:,} by {height:,}"
    if width * height > MAX_PIXELS:
        raise TooLargeError(f"{picture} is past {PIXEL_LIMIT}")
    if max(width, height) > MAX_SIDE:
        raise TooLargeError(f"{picture} is past the limit of {MAX_SIDE:,} pixels a side")


def fitting_scale(size: tuple[float, float], max_pixels: int) -> float:
    """Return the largest scale at which a page of this size may be rendered."""
    return min(math.sqrt(max_pixels / math.prod(size)), _MAX_RENDERED_SIDE / max(size))
