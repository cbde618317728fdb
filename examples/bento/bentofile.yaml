service: "service:service"
include: ["service.py", "*.onnx"]
python:
  wheels: ["wheels/*.whl"]
  lock_packages: false
