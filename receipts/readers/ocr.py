"""Finds and reads the text in a picture, with RapidOCR's three models on our own sessions."""

import logging
import math
import unicodedata
from importlib.resources import files
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from omegaconf import OmegaConf
from PIL import Image
from rapidocr import EngineType, OCRVersion
from rapidocr.ch_ppocr_cls import TextClassifier
from rapidocr.ch_ppocr_det import TextDetector
from rapidocr.ch_ppocr_rec import TextRecInput, TextRecognizer
from rapidocr.utils.process_img import get_rotate_crop_image

from ...runtime.session import Device, device_of, open_session
from .upright import Word

Pixels = NDArray[np.uint8]  # [height, width, 3], blue first
Quads = NDArray[np.float32]  # [lines, 4, 2], clockwise from the top left of the text

# Chosen on SROIE's training scans, by how many gold names and addresses came out whole.
_SHORT_SIDE = 736
_MOST_PIXELS = 2_000_000
_MARGIN = 2.0  # How far the detector pads a line. Less cuts off the tails of commas.
_STRETCH = 1.3  # Till fonts are narrow.
_COMMA_ODDS = 20.0  # A faint comma is taken for a full stop far more often than the reverse.
_ACCENT_ODDS = 0.2  # And a speck for an accent.

_STRIDE = 32
_PADDING = 0.12  # Of a padded line's height, on each side.
_LEAST_SCORE = 0.5
_VOTERS = 12
_LONGEST_LINE = 100  # In text heights. The recogniser's memory grows with its square.

logging.getLogger("RapidOCR").setLevel(logging.ERROR)


class Ocr:
    """The models come from RapidOCR's wheel and are opened by path, so it never downloads."""

    def __init__(self, device: Device, threads: int | None) -> None:
        def settings(model: str, **more: Any) -> Any:
            path = Path(str(files("rapidocr") / "models" / f"{model}.onnx"))
            nonlocal device
            session = open_session(path, device, threads)
            device = device_of(session)  # So that "auto" is settled, and logged, once.
            values = {"engine_type": EngineType.ONNXRUNTIME, "session": session} | more
            return OmegaConf.create(values, flags={"allow_objects": True})

        self._detect = TextDetector(
            settings(
                "PP-OCRv6_det_small",
                limit_type="min",
                limit_side_len=_STRIDE,
                unclip_ratio=_MARGIN,
                max_candidates=3000,
            )
        )
        self._turned = TextClassifier(
            settings(
                "ch_ppocr_mobile_v2.0_cls_mobile",
                ocr_version=OCRVersion.PPOCRV4,
                cls_batch_num=_VOTERS,
                cls_thresh=1.0,
                label_list=["0", "180"],
            )
        )
        self._recognise = TextRecognizer(
            settings(
                "PP-OCRv6_rec_small",
                lang_type="en",
                font_path=None,
                rec_batch_num=1,
                rec_img_shape=[3, 48, 96],
            )
        )
        decode = self._recognise.postprocess_op
        odds = np.array([*map(_odds, decode.character)], np.float32)

        def decode_with_odds(chances: NDArray, *more: Any, **named: Any) -> Any:
            chances *= odds
            return decode(chances / chances.sum(-1, keepdims=True), *more, **named)

        self._recognise.postprocess_op = decode_with_odds  # pyright: ignore

    def read(self, picture: Image.Image) -> list[Word]:
        """The lines of an RGB picture, whichever way up it lies."""
        pixels: Any = cv2.cvtColor(np.asarray(picture), cv2.COLOR_RGB2BGR)
        quads = self._find_lines(pixels)
        if not len(quads):
            return []
        quads = _parted(self._turn_upright(pixels, quads))
        crops = [cv2.resize(_crop(pixels, quad), None, fx=_STRETCH, fy=1) for quad in quads]
        lines = self._recognise(TextRecInput(crops))
        return [
            # The model is fond of full-width punctuation, which NFKC makes plain.
            Word(unicodedata.normalize("NFKC", text), _unpadded(quad), (1 - score) * len(text))
            for text, score, quad in zip(lines.txts or (), lines.scores, quads, strict=True)
            if score >= _LEAST_SCORE and text.strip()
        ]

    def _find_lines(self, pixels: Pixels) -> Quads:
        height, width = pixels.shape[:2]
        scale = max(_SHORT_SIDE / min(height, width), 1)
        scale = min(scale, math.sqrt(_MOST_PIXELS / (height * width)))
        size = [max(round(side * scale / _STRIDE), 1) * _STRIDE for side in (width, height)]
        smoothing = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        quads = self._detect(cv2.resize(pixels, size, interpolation=smoothing)).boxes
        if quads is None:
            return np.empty((0, 4, 2), np.float32)
        quads = (quads * [width / size[0], height / size[1]]).astype(np.float32)
        sides = np.sort(np.stack(_sides(quads)), axis=0)
        return quads[(sides[0] >= 2) & (sides[1] <= _LONGEST_LINE * sides[0])]

    def _turn_upright(self, pixels: Pixels, quads: Quads) -> Quads:
        """The page turns as a whole. Turning each line by itself flips some that were right."""
        along, across = _sides(quads)
        if across.sum() > along.sum():
            quads, along = np.roll(quads, -1, axis=1), across
        longest = [_crop(pixels, quads[at]) for at in np.argsort(-along)[:_VOTERS]]
        votes = self._turned([crop[:, : 4 * len(crop)] for crop in longest]).cls_res or []
        upside_down = sum((score - 0.5) * (1 if label == "180" else -1) for label, score in votes)
        return np.roll(quads, 2, axis=1) if upside_down > 0 else quads


def _odds(character: str) -> float:
    if character == ",":
        return _COMMA_ODDS
    return _ACCENT_ODDS if character.isalpha() and not character.isascii() else 1.0


def _parted(quads: Quads) -> Quads:
    """Where two words' padding overlaps, both would read the letter at the other's edge."""
    length, height = _sides(quads)
    way = (quads[:, 1] - quads[:, 0]) / length[:, None]
    offset = quads.mean(1) - quads.mean(1)[:, None]  # From each to each.
    ahead, aside = (np.einsum("ijk,ik->ij", offset, axis) for axis in (way, way[:, ::-1] * [-1, 1]))
    overlap, lower = np.add.outer(length, length) / 2 - ahead, np.minimum.outer(height, height)
    meet = (ahead > 0) & (np.abs(aside) < lower / 3) & (overlap > 0) & (overlap < lower)
    cuts = np.where(meet & (overlap < np.minimum.outer(length, length) / 2), overlap / 2, 0)
    start, end = cuts.max(0), -cuts.max(1)
    return (quads + np.stack([start, end, end, start], axis=1)[..., None] * way[:, None]).astype(
        np.float32
    )


def _unpadded(quad: NDArray[np.float32]) -> NDArray[np.float64]:
    along, across = quad[1] - quad[0], quad[3] - quad[0]
    along = along * min(np.linalg.norm(across) / np.linalg.norm(along), 1)
    inward = np.array([along + across, across - along, -along - across, along - across], float)
    return quad + _PADDING * inward


def _sides(quads: Quads) -> tuple[NDArray, NDArray]:
    along, across = (np.linalg.norm(quads[:, end] - quads[:, 0], axis=1) for end in (1, 3))
    return along, across


def _crop(pixels: Pixels, quad: NDArray[np.float32]) -> Pixels:
    """RapidOCR takes a tall crop for vertical writing and turns it, but ours is a lone digit."""
    crop = get_rotate_crop_image(pixels, quad)
    (along,), (across,) = _sides(quad[None])
    return np.rot90(crop, -1) if across > along and crop.shape[0] < crop.shape[1] else crop
