service: "service:service"
include: ["service.py", "*.onnx", "wheels/"]
python:
  requirements_txt: requirements.txt
  lock_packages: false
