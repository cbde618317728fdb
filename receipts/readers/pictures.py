"""The pages of a JPEG, PNG, WebP, TIFF or HEIC file, as a viewer shows them."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageOps, ImageSequence, UnidentifiedImageError

from ...base.errors import InputError, TooLargeError
from .page_limits import PIXEL_LIMIT, check_pages, check_pixels, fitting_scale
from .upright import Word

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "HEIF")
_SIDEWAYS_ORIENTATIONS = (5, 6, 7, 8)  # Of EXIF.
_REDUCED_OR_MASK = 0b101  # Bits of a TIFF frame's NewSubfileType.
_REDUCED = 2  # A value of the older SubfileType.
_MAX_FRAMES_A_PAGE = 16  # A page may come with a mask and a pyramid of previews.

pillow_heif.register_heif_opener()
# Our own limit, which is a little higher, stands in for Pillow's warning.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class PicturePage:
    """A `Page` whose coordinates are pixels, after the turn that its EXIF data asks for."""

    def __init__(self, data: bytes, frame: int, size: tuple[int, int]) -> None:
        self._data = data
        self._frame = frame
        self.size = size

    def words(self) -> list[Word] | None:
        return None

    def render(self, max_pixels: int) -> Image.Image:
        scale = min(fitting_scale(self.size, max_pixels), 1)
        with _opened(self._data) as image:
            image.seek(self._frame)
            # A JPEG decodes much faster at a half or a quarter of its size.
            image.draft("RGB", _scaled(image.size, scale))
            ImageOps.exif_transpose(image, in_place=True)
            resized = _on_white(image).resize(_scaled(self.size, scale), reducing_gap=2)
            return resized.convert("RGB")


def picture_pages(data: bytes) -> list[PicturePage]:
    """Return the pages. Only headers are read, so a file past a limit is never decoded."""
    with _opened(data) as image:
        # The other frames of other formats are animations, bursts or depth maps.
        first = _current_page(data, image)
        if image.format != "TIFF":
            return [first]
        pages = []
        for index, frame in enumerate(ImageSequence.Iterator(image)):
            if not _is_preview_or_mask(frame):
                pages.append(_current_page(data, frame))
            check_pages(max(len(pages), index // _MAX_FRAMES_A_PAGE))
    return pages or [first]


def _is_preview_or_mask(frame: Image.Image) -> bool:
    tags = frame.getexif()
    return bool(
        tags.get(ExifTags.Base.NewSubfileType, 0) & _REDUCED_OR_MASK
        or tags.get(ExifTags.Base.SubfileType) == _REDUCED
    )


def _current_page(data: bytes, image: Image.Image) -> PicturePage:
    check_pixels(*image.size)
    size = image.size
    # Pillow gives a TIFF's size as already turned.
    if image.format != "TIFF":
        orientation = image.getexif().get(ExifTags.Base.Orientation)
        size = (image.height, image.width) if orientation in _SIDEWAYS_ORIENTATIONS else size
    return PicturePage(data, image.tell(), size)


def _scaled(size: tuple[int, int], scale: float) -> tuple[int, int]:
    width, height = size
    return max(round(width * scale), 1), max(round(height * scale), 1)


@contextmanager
def _opened(data: bytes) -> Iterator[Image.Image]:
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            yield image
    except (TooLargeError, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise TooLargeError(f"the picture is past {PIXEL_LIMIT}") from None
    except UnidentifiedImageError:
        raise InputError("it is damaged, or not a JPEG, PNG, WebP, TIFF or HEIC picture") from None
    except Exception as error:  # The decoders' errors share no narrower class.
        cause = " ".join(str(error).split())
        raise InputError(f"the picture is truncated or damaged ({cause})") from None


def _on_white(image: Image.Image) -> Image.Image:
    """Return the picture with 8 bits a channel, and white wherever it is transparent."""
    if image.mode.startswith(("I", "F")):  # Pillow would clip 16 bits to 8, not scale them.
        values = np.asarray(image, dtype=np.float32)
        return Image.fromarray((values * (255 / (values.max() or 1))).astype(np.uint8))
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode in ("L", "RGB") else image.convert("RGB")
