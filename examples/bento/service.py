"""A Bento of the receipt model, and of every .onnx file in this folder."""

import os
from pathlib import Path

import bentoml

from gnnserve.serve import Settings, create_service

# bentofile.cuda.yaml passes the device as an argument. BentoML knows that while it builds, so the
# Bento can ask for a GPU.
arguments = vars(bentoml.use_arguments())
device = os.environ.get("GNNSERVE_DEVICE") or arguments.get("device")

service = create_service(
    Settings(
        models={path.stem: path for path in Path(__file__).parent.glob("*.onnx")},
        device="cuda" if device == "cuda" else "cpu",
    ),
    # The Dockerfile installs the requirements before it copies the rest of this folder.
    image=bentoml.images.Image().build_include("wheels"),
)
