"""A Bento of the receipt model, and of every .onnx file in this folder.

The stored graph of NAME.onnx goes in graphs/, as a folder NAME or a file such as NAME.npz.
"""

import os
from pathlib import Path

import bentoml

from gnnserve.serve import Settings, create_service

# bentofile.cuda.yaml passes the device as an argument. BentoML knows that while it builds, so the
# Bento can ask for a GPU.
arguments = vars(bentoml.use_arguments())
device = os.environ.get("GNNSERVE_DEVICE") or arguments.get("device")

here = Path(__file__).parent
models = {path.stem: path for path in here.glob("*.onnx")}
graphs = {Path(path.name.removesuffix(".gz")).stem: path for path in here.glob("graphs/[!.]*")}

service = create_service(
    Settings(
        models=models,
        graphs=graphs,
        device="cuda" if device == "cuda" else "cpu",
    ),
    # The Dockerfile installs the requirements before it copies the rest of this folder.
    image=bentoml.images.Image().build_include("wheels"),
)
