"""Runs an exported file where our code is not: plain onnxruntime, OpenVINO, and CUDA's op list."""

import tomllib
from pathlib import Path

import onnx
import onnx.inliner
import onnxruntime

CUDA_KERNELS = tomllib.loads(Path(__file__).with_name("cuda_kernels.toml").read_text())


def run_plain(path, feed, library=None):
    options = onnxruntime.SessionOptions()
    if library:
        options.register_custom_ops_library(library)
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"]).run(None, feed)


def run_on_openvino(path, feed):
    import openvino

    # OpenVINO does not inline a file's functions by itself.
    inlined = onnx.inliner.inline_local_functions(onnx.load(path))
    plain = openvino.Core().read_model(inlined.SerializeToString())
    # On a processor that has bfloat16, OpenVINO would use it unasked.
    model = openvino.compile_model(plain, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return model(feed).to_tuple()


def cuda_gaps(path):
    """The ops of a file, bodies included, for which CUDA has no kernel, or none for float32."""
    model = onnx.shape_inference.infer_shapes(onnx.inliner.inline_local_functions(onnx.load(path)))
    graph = model.graph
    floats = {
        value.name
        for value in (*graph.input, *graph.value_info)
        if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT
    }
    return {
        node.op_type
        for node in graph.node
        if node.op_type != "Constant"
        and (
            node.op_type not in CUDA_KERNELS
            or (node.input[0] in floats and "float" not in CUDA_KERNELS[node.op_type])
        )
    }
