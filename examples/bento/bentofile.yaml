service: "service:service"
include: ["service.py", "*.onnx", "graphs/", "wheels/"]
python:
  requirements_txt: requirements.txt
  lock_packages: false
