"""A Bento of the receipt model, and of every .onnx file in this folder."""

import os
from pathlib import Path

from gnnserve.serve import Settings, create_service

service = create_service(
    Settings(
        models={path.stem: path for path in Path(__file__).parent.glob("*.onnx")},
        device="cuda" if os.environ.get("GNNSERVE_DEVICE") == "cuda" else "cpu",
    )
)
