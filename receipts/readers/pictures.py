"""The pages of a JPEG, PNG, WebP, TIFF or HEIC file, as a viewer shows them."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ...base.errors import InputError, TooLargeError
from .upright import Word

MAX_PIXELS = 120_000_000  # A 108-megapixel phone photo is 12,000 by 9,000.
MAX_PAGES = 50

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "HEIF")
_SIDEWAYS = (5, 6, 7, 8)  # EXIF orientations.
_PIXEL_LIMIT = f"the limit of {MAX_PIXELS // 10**6} megapixels"

pillow_heif.register_heif_opener()
# Our own limit, which is a little higher, stands in for Pillow's warning.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class PicturePage:
    """Its coordinates are pixels, after the turn that its EXIF data asks for."""

    def __init__(self, data: bytes, frame: int, size: tuple[int, int]) -> None:
        self._data, self._frame, self.size = data, frame, size

    def words(self) -> list[Word] | None:
        return None

    def render(self, most_pixels: int) -> Image.Image:
        with _opened(self._data) as image:
            image.seek(self._frame)
            scale = min(math.sqrt(most_pixels / math.prod(image.size)), 1)
            size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
            image.draft("RGB", size)  # A JPEG decodes much faster at a half or a quarter.
            ImageOps.exif_transpose(image, in_place=True)
            width, height = (max(round(side * scale), 1) for side in self.size)
            return _on_white(image).resize((width, height), reducing_gap=2).convert("RGB")


def picture_pages(data: bytes) -> list[PicturePage]:
    """Reads headers alone, so a file past a limit is refused before it is decoded."""
    with _opened(data) as image:
        pages = [_page(data, image, 0)]
        while image.format == "TIFF":  # Other formats' frames are animations or depth maps.
            try:
                image.seek(len(pages))
            except EOFError:
                break
            pages.append(_page(data, image, len(pages)))
            check_pages(len(pages))
    return pages


def check_pages(count: int) -> None:
    if count > MAX_PAGES:
        raise TooLargeError(f"it has more than the limit of {MAX_PAGES} pages")


def check_pixels(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise TooLargeError(f"a picture of {width:,} by {height:,} is past {_PIXEL_LIMIT}")


def _page(data: bytes, image: Image.Image, frame: int) -> PicturePage:
    check_pixels(*image.size)
    # Pillow gives a TIFF's size as already turned.
    turned = image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS
    return PicturePage(data, frame, (image.height, image.width) if turned else image.size)


@contextmanager
def _opened(data: bytes) -> Iterator[Image.Image]:
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            yield image
    except TooLargeError:
        raise
    except Image.DecompressionBombError:
        raise TooLargeError(f"the picture is past {_PIXEL_LIMIT}") from None
    except UnidentifiedImageError:
        raise InputError("it is damaged, or not a JPEG, PNG, WebP, TIFF or HEIC picture") from None
    except Exception as error:  # The decoders' errors share no narrower class.
        cause = " ".join(str(error).split())
        raise InputError(f"the picture is truncated or damaged ({cause})") from None


def _on_white(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip 16 bits to 8, not scale them.
        values = np.asarray(image, dtype=np.float32)
        return Image.fromarray((values * (255 / (values.max() or 1))).astype(np.uint8))
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode in ("L", "RGB") else image.convert("RGB")
