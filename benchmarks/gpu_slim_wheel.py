"""Cuts the onnxruntime-gpu wheel down to the code for one kind of GPU. It is for tests only.

Most of the wheel is GPU code, held in "fat binaries": one for each source file, with an image for
each architecture. The images that we do not need are overwritten with zeros, which compress to
nothing. No byte moves, so the library's own addresses stay right.
"""

import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile

import pyarrow as pa

PROVIDER = "onnxruntime/capi/libonnxruntime_providers_cuda.so"
# The C API's library, TensorRT's provider and the tools for language models.
_UNUSED_FILE = re.compile(
    r"onnxruntime/(capi/libonnxruntime(\.so|_providers_tensorrt)|transformers/)"
)
_LANGUAGE_MODEL_KERNEL = re.compile(rb"cutlass|flash|xqa|onnxruntime3llm")

FAT_HEADER = struct.Struct("<8sQ")  # The signature, and the bytes of the images that follow.
FAT_SIGNATURE = struct.pack("<IHH", 0xBA55ED50, 1, FAT_HEADER.size)
# The kind, the header's bytes, the payload's bytes with and without padding, and the architecture.
IMAGE_HEADER = struct.Struct("<H2xIQI8xI")
_ARCHITECTURE_OFFSET = 28
_MACHINE_CODE = 2  # The other kind is PTX, which a driver would try to compile.
RETIRED_ARCHITECTURE = 60  # CUDA 13 supports no GPU that would pick an image with this label.
_ZSTD_SIGNATURE = b"\x28\xb5\x2f\xfd"


class Image(NamedTuple):
    """One source file's code for one architecture. Offsets are from the library's start."""

    header: int
    payload: slice
    compressed_bytes: int
    architecture: int


def slim_wheel(wheel: Path, folder: Path, architecture: int) -> None:
    """Write a copy of `wheel` into `folder` that runs only on `architecture`, such as 90."""
    with ZipFile(wheel) as source:
        provider = bytearray(source.read(PROVIDER))
        blank_unused_images(provider, architecture)
        kept = [entry for entry in source.infolist() if not _UNUSED_FILE.match(entry.filename)]
        with ZipFile(folder / wheel.name, "w") as target:
            for entry in kept:
                data = provider if entry.filename == PROVIDER else source.read(entry)
                if entry.filename.endswith(".dist-info/RECORD"):  # Its hashes no longer hold.
                    data = "".join(f"{each.filename},,\n" for each in kept)
                target.writestr(entry, data, ZIP_DEFLATED)


def blank_unused_images(library: bytearray, architecture: int) -> None:
    """Keep only the images that `architecture` would run, less those of language models."""
    has_code = False
    for images in _fat_binaries(library):
        # A GPU runs the code of its own major version, up to its own minor version.
        suitable = range(architecture // 10 * 10, architecture + 1)
        best = max((i.architecture for i in images if i.architecture in suitable), default=None)
        for image in images:
            if image.architecture == best and not _is_for_language_models(library, image):
                has_code = True
            else:
                _blank(library, image)
    if not has_code:
        raise SystemExit(f"this onnxruntime-gpu has no code for sm_{architecture}")


def _fat_binaries(library: bytearray) -> Iterator[list[Image]]:
    end = 0
    while (start := library.find(FAT_SIGNATURE, end)) >= 0:
        offset = start + FAT_HEADER.size
        end = offset + FAT_HEADER.unpack_from(library, start)[1]
        images = []
        while offset < end:
            _, header, padded, compressed, architecture = IMAGE_HEADER.unpack_from(library, offset)
            payload = slice(offset + header, offset + header + padded)
            if header < IMAGE_HEADER.size or payload.stop > end:
                raise SystemExit(f"the fat binary at byte {start} has a layout that is not known")
            images.append(Image(offset, payload, compressed, architecture))
            offset = payload.stop
        yield images


def _is_for_language_models(library: bytearray, image: Image) -> bool:
    code = bytes(library[image.payload])
    if code.startswith(_ZSTD_SIGNATURE):
        code = pa.input_stream(pa.py_buffer(code[: image.compressed_bytes]), "zstd").read()
    return bool(_LANGUAGE_MODEL_KERNEL.search(code.lower()))


def _blank(library: bytearray, image: Image) -> None:
    """Zero an image, and label it so that the driver passes it over."""
    library[image.payload] = bytes(image.payload.stop - image.payload.start)
    struct.pack_into("<H", library, image.header, _MACHINE_CODE)
    struct.pack_into("<I", library, image.header + _ARCHITECTURE_OFFSET, RETIRED_ARCHITECTURE)
