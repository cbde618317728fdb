"""The third stage: aten ops as ONNX nodes."""
