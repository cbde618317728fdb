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
from rapidocr.inference_engine.onnxruntime.main import ONNXRuntimeError
from rapidocr.utils.process_img import get_rotate_crop_image

from ...base.errors import ModelError
from ...runtime.session import explain, open_session
from .line_shapes import Quads, side_lengths, without_overlaps, without_padding
from .upright import Word

Pixels = NDArray[np.uint8]  # [height, width, 3], blue first

# Chosen on SROIE's training scans, by how many labelled names and addresses were read in full.
_MIN_SHORT_SIDE = 736
_MAX_DETECTOR_PIXELS = 2_000_000
_UNCLIP_RATIO = 2.0  # How far the detector pads a line. Less cuts off the tails of commas.
_HORIZONTAL_STRETCH = 1.3  # The fonts of tills are narrow.
# The recogniser's probabilities are multiplied by these.
_COMMA_ODDS = 20.0  # A faint comma is taken for a full stop far more often than the reverse.
_ACCENT_ODDS = 0.2  # A speck is often taken for an accent.

_STRIDE = 32  # The detector takes sides that are multiples of this.
_MIN_SCORE = 0.5
_LINES_THAT_VOTE = 12
_MAX_LINE_LENGTH = 100  # In text heights. The recogniser's memory grows with its square.

logging.getLogger("RapidOCR").setLevel(logging.ERROR)


class Ocr:
    """Detects lines of text, finds which way is up, and recognises each line.

    The models come from RapidOCR's wheel and are opened by path, so it never downloads.
    They run on the CPU: lines vary in shape, and on a GPU cuDNN plans each new shape afresh.
    """

    def __init__(self, threads: int | None) -> None:
        def settings(model: str, **more: Any) -> Any:
            path = Path(str(files("rapidocr") / "models" / f"{model}.onnx"))
            session = open_session(path, "cpu", threads)
            values = {"engine_type": EngineType.ONNXRUNTIME, "session": session} | more
            return OmegaConf.create(values, flags={"allow_objects": True})

        self._detect = TextDetector(
            settings(
                "PP-OCRv6_det_small",
                limit_type="min",
                limit_side_len=_STRIDE,
                unclip_ratio=_UNCLIP_RATIO,
                max_candidates=3000,
            )
        )
        self._classify_turn = TextClassifier(
            settings(
                "ch_ppocr_mobile_v2.0_cls_mobile",
                ocr_version=OCRVersion.PPOCRV4,
                cls_batch_num=_LINES_THAT_VOTE,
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

        def decode_with_odds(probabilities: NDArray, *more: Any, **named: Any) -> Any:
            probabilities *= odds
            return decode(probabilities / probabilities.sum(-1, keepdims=True), *more, **named)

        self._recognise.postprocess_op = decode_with_odds  # pyright: ignore

    def read(self, picture: Image.Image) -> list[Word]:
        """Return the lines of an RGB picture, whichever way up it lies.

        Raises `ModelError` if onnxruntime fails or memory runs out.
        """
        try:
            return self._read(picture)
        except ONNXRuntimeError as error:  # Its own message is a whole traceback.
            cause = error.__cause__ if isinstance(error.__cause__, Exception) else error
            raise ModelError(f"OCR failed: {explain(cause)}") from None
        except cv2.error as error:
            if error.code != cv2.Error.StsNoMem:
                raise
            raise ModelError("OCR failed: memory ran out") from None

    def _read(self, picture: Image.Image) -> list[Word]:
        pixels: Any = cv2.cvtColor(np.asarray(picture), cv2.COLOR_RGB2BGR)
        quads = self._find_lines(pixels)
        if not len(quads):
            return []
        quads = without_overlaps(self._turn_upright(pixels, quads))
        crops = [
            cv2.resize(_crop(pixels, quad), None, fx=_HORIZONTAL_STRETCH, fy=1) for quad in quads
        ]
        lines = self._recognise(TextRecInput(crops))
        return [
            # The model is fond of full-width punctuation, which NFKC makes plain.
            Word(
                unicodedata.normalize("NFKC", text), without_padding(quad), (1 - score) * len(text)
            )
            for text, score, quad in zip(lines.txts or (), lines.scores, quads, strict=True)
            if score >= _MIN_SCORE and text.strip()
        ]

    def _find_lines(self, pixels: Pixels) -> Quads:
        height, width = pixels.shape[:2]
        scale = max(_MIN_SHORT_SIDE / min(height, width), 1)
        scale = min(scale, math.sqrt(_MAX_DETECTOR_PIXELS / (height * width)))
        # A thin picture is widened to one stride, so its length needs a limit of its own.
        scale = min(scale, _MAX_DETECTOR_PIXELS / (_STRIDE * max(height, width)))
        size = [max(round(side * scale / _STRIDE), 1) * _STRIDE for side in (width, height)]
        smoothing = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        quads = self._detect(cv2.resize(pixels, size, interpolation=smoothing)).boxes
        if quads is None:
            return np.empty((0, 4, 2), np.float32)
        quads = (quads * [width / size[0], height / size[1]]).astype(np.float32)
        short, long = np.sort(np.stack(side_lengths(quads)), axis=0)
        return quads[(short >= 2) & (long <= _MAX_LINE_LENGTH * short)]

    def _turn_upright(self, pixels: Pixels, quads: Quads) -> Quads:
        """Reorder each line's corners so that the first is the top left of its text.

        The longest lines vote for the whole page. Turning each line by itself flips some wrongly.
        """
        along, across = side_lengths(quads)
        if across.sum() > along.sum():
            quads, along = np.roll(quads, -1, axis=1), across
        longest = [_crop(pixels, quads[index]) for index in np.argsort(-along)[:_LINES_THAT_VOTE]]
        votes = self._classify_turn([crop[:, : 4 * len(crop)] for crop in longest]).cls_res or []
        upside_down = sum((score - 0.5) * (1 if label == "180" else -1) for label, score in votes)
        return np.roll(quads, 2, axis=1) if upside_down > 0 else quads


def _odds(character: str) -> float:
    if character == ",":
        return _COMMA_ODDS
    return _ACCENT_ODDS if character.isalpha() and not character.isascii() else 1.0


def _crop(pixels: Pixels, quad: NDArray[np.float32]) -> Pixels:
    """Cut out one line, upright.

    RapidOCR takes a tall crop for vertical writing and turns it. On a receipt it is a lone digit,
    so it is turned back.
    """
    crop = get_rotate_crop_image(pixels, quad)
    (along,), (across,) = side_lengths(quad[None])
    return np.rot90(crop, -1) if across > along and crop.shape[0] < crop.shape[1] else crop
