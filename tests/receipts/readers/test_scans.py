"""Pictures and PDFs, through the real OCR."""

import io
import struct
import zlib
from types import SimpleNamespace

import numpy as np
import pillow_heif
import pytest
from PIL import Image, TiffImagePlugin
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

import paper
import toys
from gnnserve.graphs import InputError, TooLargeError
from gnnserve.receipts import Extractor
from gnnserve.receipts.drawing import previews
from gnnserve.receipts.readers.files import parse_file
from gnnserve.receipts.readers.ocr import Ocr
from gnnserve.receipts.readers.scans import pages_of
from gnnserve.runtime import ModelError
from paper import ANSWER, BOXES, SIZE, TOTAL_BOX, pdf, picture, saved, values

PICTURE = picture()


def assert_reads_the_example(receipt, total_at=TOTAL_BOX, pages=(1,)):
    """OCR may drop a space, and pads its boxes a little."""
    squeezed = {name: text and text.replace(" ", "") for name, text in values(receipt).items()}
    assert squeezed == {name: text.replace(" ", "") for name, text in ANSWER.items()}
    total = receipt.fields["total"]
    assert total.pages == list(pages)
    np.testing.assert_allclose(total.boxes, [total_at], atol=0.15 * np.ptp(total_at[::2]) + 6)


def total_in(turned):
    """Where the total's box goes when `turned` is done to the page."""
    mask = Image.new("L", SIZE)
    mask.paste(255, TOTAL_BOX)
    return turned(mask).getbbox()


def exif(orientation):
    data = Image.Exif()
    data[0x0112] = orientation
    return data


def heic(image, **options):
    pillow_heif.from_pillow(image).save(file := io.BytesIO(), quality=80, **options)
    return file.getvalue()


def ink_on_glass():
    image = Image.new("RGBA", SIZE, "black")
    image.putalpha(PICTURE.convert("L").point(lambda grey: 255 - grey))
    return image


ON_ITS_SIDE = PICTURE.rotate(90, expand=True)
FILES = {
    "transparent png": lambda: saved(ink_on_glass(), "PNG"),
    "16-bit tiff": lambda: saved(Image.fromarray(np.uint16(PICTURE.convert("L")) * 257), "TIFF"),
    "webp": lambda: saved(PICTURE, "WEBP"),
    "turned heic": lambda: heic(ON_ITS_SIDE, exif=exif(6).tobytes()),
    "turned cmyk jpeg": lambda: saved(ON_ITS_SIDE.convert("CMYK"), "JPEG", exif=exif(6)),
    "turned tiff": lambda: saved(ON_ITS_SIDE, "TIFF", exif=exif(6)),
    "scanned pdf": lambda: pdf(PICTURE),
}


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.slow
def test_formats_and_exif(extractor, kind):
    assert_reads_the_example(extractor.extract(FILES[kind]()))


@pytest.mark.parametrize("degrees", [90, 180, 270, -7, 186])
@pytest.mark.slow
def test_a_shot_at_any_angle(extractor, degrees):
    def turned(image, fill=None):
        return image.rotate(degrees, Image.BICUBIC, expand=True, fillcolor=fill)

    receipt = extractor.extract(saved(turned(PICTURE, "white"), "PNG"))
    assert_reads_the_example(receipt, total_in(turned))


@pytest.mark.slow
def test_a_large_photo_keeps_its_own_coordinates(extractor):
    receipt = extractor.extract(saved(PICTURE.resize((9 * SIZE[0], 9 * SIZE[1])), "JPEG"))
    assert_reads_the_example(receipt, np.multiply(TOTAL_BOX, 9))


@pytest.mark.parametrize(
    ("turn", "shown"), [(0, 0), (90, 90), (0, 90), (0, 180), (270, 0), (0, 270)]
)
def test_a_text_layer_needs_no_ocr(turn, shown):
    extractor = Extractor(device="cpu", threads=1)
    receipt = extractor.extract(pdf(BOXES, turn=turn, shown=shown))
    assert_reads_the_example(receipt, total_in(lambda mask: mask.rotate(turn - shown, expand=True)))
    assert "_ocr" not in vars(extractor)


@pytest.mark.slow
def test_a_receipt_may_span_pages_of_both_kinds(extractor):
    head, foot = BOXES[:23], picture(BOXES[23:])
    assert_reads_the_example(extractor.extract(pdf(head, foot)), pages=[2])
    tiff = saved(picture(head), "TIFF", save_all=True, append_images=[foot])
    assert_reads_the_example(extractor.extract(tiff), pages=[2])


@pytest.mark.parametrize("size", [(600, 800), (1, 1), (3, 9000)])
@pytest.mark.slow
def test_a_blank_picture_gives_nulls(extractor, size):
    receipt = extractor.extract(saved(Image.new("L", size, 255), "PNG"))
    assert receipt.fields == dict.fromkeys(extractor.fields)


def png_that_claims(width, height):
    """Its pixels are missing, so it can only be refused for its size if it is never decoded."""
    data = saved(Image.new("L", (1, 1)), "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


def half(data):
    return data[: len(data) // 2]


def frames(count):
    dot = Image.new("1", (8, 8))
    return saved(dot, "TIFF", save_all=True, append_images=[dot] * (count - 1))


BAD = {
    "cut.jpg": (lambda: half(saved(PICTURE, "JPEG")), InputError, "truncated"),
    "cut.png": (lambda: half(saved(PICTURE, "PNG")), InputError, "truncated"),
    "cut.webp": (lambda: half(saved(PICTURE, "WEBP")), InputError, "damaged"),
    "cut.tif": (lambda: half(saved(PICTURE, "TIFF")), InputError, "truncated"),
    "cut.heic": (lambda: half(heic(PICTURE)), InputError, "damaged"),
    "cut.pdf": (lambda: half(pdf(BOXES)), InputError, "truncated or damaged"),
    "locked.pdf": (lambda: pdf(BOXES, encrypt="secret"), InputError, "encrypted"),
    "moving.gif": (lambda: saved(PICTURE, "GIF"), InputError, "not a JPEG"),
    "text.jpg": (lambda: b"<html>404</html>", InputError, "despite its name"),
    "wide.png": (lambda: png_that_claims(12_000, 10_001), TooLargeError, "120 megapixels"),
    "vast.png": (lambda: png_that_claims(60_000, 60_000), TooLargeError, "120 megapixels"),
    "thin.png": (lambda: png_that_claims(1, 10**8), TooLargeError, "pixels a side"),
    "long.pdf": (lambda: pdf(*[[]] * 51), TooLargeError, "50 pages"),
    "long.tif": (lambda: frames(51), TooLargeError, "50 pages"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_is_refused_by_name(extractor, name):
    make, kind, cause = BAD[name]
    with pytest.raises(kind, match=f"{name}: .*{cause}"):
        extractor.read(make(), name)


@pytest.mark.slow
def test_the_command_draws_and_answers_around_a_bad_file(tmp_path):
    folder, drawn = tmp_path / "in", tmp_path / "in" / "drawn"
    (folder / "more").mkdir(parents=True)
    files = {
        "a.jpg": toys.EXAMPLE.with_suffix(".jpg").read_bytes(),
        "b.pdf": BAD["locked.pdf"][0](),
    }
    files |= {"c.pdf": pdf(BOXES), "more/c.pdf": pdf(BOXES[:23], BOXES[23:])}
    for name, data in (files | {"more/d.json": toys.EXAMPLE.read_bytes()}).items():
        (folder / name).write_bytes(data)
    done = toys.cli("extract", folder, "--draw", drawn, "--threads", 1)
    lines = toys.read_lines(done.stdout)
    assert done.returncode == 1 and "encrypted" in lines.pop(1)["error"]
    assert [{name: line["fields"][name]["value"] for name in ANSWER} for line in lines] == [
        ANSWER
    ] * 4
    names = sorted(path.relative_to(drawn).as_posix() for path in drawn.rglob("*.png"))
    assert names == [
        f"{name}.fields.png" for name in ("a.jpg", "c.pdf", "more/c.pdf", "more/d.json")
    ]
    page = np.asarray(Image.open(drawn / "c.pdf.fields.png"))
    rows, columns = np.nonzero((page == (0x2A, 0x9D, 0x5C)).all(axis=2))  # The total's green.
    corner = np.array([columns.max(), rows.max()]) * SIZE[0] / page.shape[1]
    np.testing.assert_allclose(corner, TOTAL_BOX[2:], atol=8)


@pytest.mark.slow
def test_real_scans_at_full_size(extractor, shared):
    scan = min((shared("sroie_scans") / "full_size").iterdir())
    fields = extractor.extract(scan).fields
    assert (fields["date"].value, fields["total"].value) == ("2018-04-06", "7.60")
    assert fields["total"].boxes[0][2] > 1843  # Past the right edge of the scaled copy.


@pytest.mark.gpu
def test_a_picture_is_read_with_the_model_on_cuda():
    assert_reads_the_example(Extractor(device="cuda").extract(paper.saved(PICTURE, "PNG")))


@pytest.mark.slow
def test_a_small_scan_on_a_page_with_a_footer(extractor):
    canvas = Canvas(file := io.BytesIO())
    canvas.drawImage(ImageReader(picture(scale=2)), 100, 300, 192, 290)
    canvas.drawString(20, 20, "Page 1 of 1")
    canvas.save()
    assert extractor.extract(file.getvalue()).fields["total"].value == ANSWER["total"]


@pytest.mark.slow
def test_what_is_no_file_of_ours_is_named(extractor):
    with pytest.raises(ValueError, match="but got a BytesIO"):
        extractor.extract(io.BytesIO())
    with pytest.raises(ValueError, match="JPEG, PNG"):
        extractor.extract(saved(PICTURE, "BMP"))


@pytest.mark.parametrize("kinds", [(0, 1), (1, 0), (2, 4, 1, 2, 1), (1,)])
def test_previews_and_masks_in_a_tiff_are_no_pages(kinds):
    """A frame's NewSubfileType has 1 for a preview, 2 for one page of several, and 4 for a mask."""
    with TiffImagePlugin.AppendingTiffWriter(file := io.BytesIO()) as tiff:
        for index, kind in enumerate(kinds):
            Image.new("L", (10 + index, 10)).save(tiff, "TIFF", tiffinfo={254: kind})
            tiff.newFrame()
    widths = [10 + index for index, kind in enumerate(kinds) if kind in (0, 2)] or [10]
    assert [page.render(10**6).width for page in pages_of(file.getvalue())] == widths


def test_a_heic_file_of_several_pictures_is_its_primary_one():
    black, white = Image.new("RGB", (64, 64)), Image.new("RGB", (96, 64), "white")
    (page,) = pages_of(saved(black, "HEIF", save_all=True, append_images=[white], primary_index=1))
    assert page.size == (96, 64) and np.asarray(page.render(10**6)).min() > 240


def test_the_heic_decoder_has_the_mended_libheif():
    assert [*map(int, pillow_heif.libheif_version().split("."))] >= [1, 23, 3]


@pytest.fixture(scope="module")
def ocr():
    return Ocr(1)


@pytest.mark.parametrize("size", [(1, 200_000), (200_000, 1), (28, 70_000)])
def test_a_thin_picture_stays_within_the_limits(ocr, monkeypatch, size):
    data, seen = saved(Image.new("L", size, 255), "PNG"), []

    def detect(pixels):
        seen.append(pixels.shape[0] * pixels.shape[1])
        return SimpleNamespace(boxes=None)

    monkeypatch.setattr(ocr, "_detect", detect)
    assert parse_file(data, "thin.png", lambda: ocr).boxes == ()
    assert seen[0] < 2.1e6
    (preview,) = previews(data)
    assert preview["size"] == size


def test_a_failure_of_onnxruntime_during_ocr_is_not_the_files_fault(ocr, monkeypatch):
    # The real session refuses a picture with no channels.
    monkeypatch.setattr(ocr, "_detect", lambda _: ocr._recognise.session(np.zeros((1, 0), "f")))
    with pytest.raises(ModelError, match=r"^a\.png: OCR failed: Invalid rank[^\n]*$"):
        parse_file(saved(PICTURE, "PNG"), "a.png", lambda: ocr)


def test_running_out_of_memory_is_not_the_files_fault(monkeypatch):
    def fail(*_, **__):
        raise MemoryError

    monkeypatch.setattr(Image.Image, "resize", fail)
    with pytest.raises(ModelError, match="memory ran out"):
        parse_file(saved(PICTURE, "PNG"), "a.png")
