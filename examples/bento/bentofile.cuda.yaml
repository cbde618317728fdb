service: "service:service"
include: ["service.py", "*.onnx", "graphs/", "wheels/"]
args:
  device: cuda
envs:
  - name: GNNSERVE_DEVICE
    value: cuda
python:
  requirements_txt: requirements.cuda.txt
  lock_packages: false
