service: "service:service"
include: ["service.py", "*.onnx"]
envs:
  - name: GNNSERVE_DEVICE
    value: cuda
python:
  wheels: ["wheels/*.whl"]
  packages: ["onnxruntime-gpu[cuda,cudnn]"]
  lock_packages: false
