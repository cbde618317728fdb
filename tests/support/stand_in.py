"""Builds stand-ins for NVIDIA's libraries, on which the real CUDA provider starts with no GPU.

Placement, copies and host-side checks are then onnxruntime's own. Its GPU kernels do not run, so
a model that has any gives wrong numbers there, and times mean nothing. Our kernels are emulated.
"""

import ctypes
import json
import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

SOURCES = Path(__file__).with_name("cuda")
PROVIDER = Path(find_spec("onnxruntime").origin).parent / "capi/libonnxruntime_providers_cuda.so"
DRIVER, CUDNN = "libcuda.so.1", "libcudnn.so.9"
LIBRARIES = (
    DRIVER,
    CUDNN,
    "libcudart.so.13",
    "libcublas.so.13",
    "libcublasLt.so.13",
    "libcurand.so.10",
)
# onnxruntime looks these up by name, so its symbol table does not list them.
CUDNN_FUNCTIONS = """
    Destroy SetStream SetTensorNdDescriptor DestroyTensorDescriptor SetReduceTensorDescriptor
    DestroyReduceTensorDescriptor GetReductionIndicesSize GetReductionWorkspaceSize ReduceTensor
    GetErrorString
""".split()


def build(folder):
    """Build one library that has every function and symbol version, and link each name to it."""
    listing = subprocess.check_output(["nm", "-D", "--undefined-only", PROVIDER], text=True)
    versions = {library: [] for library in LIBRARIES}
    for name, library in re.findall(r" ((?:__)?cu\w+)(?:@(\S+))?$", listing, re.MULTILINE):
        versions[library or DRIVER].append(name)
    versions[CUDNN] = [f"cudnn{name}" for name in CUDNN_FUNCTIONS]
    script = [f"{name} {{ {'; '.join(names)}; }};" for name, names in versions.items() if names]
    (folder / "versions").write_text("\n".join(script))
    # Whatever stand_in.cc does not define just reports success.
    functions = [name for names in versions.values() for name in names]
    defaults = [f"__attribute__((weak)) int {name}() {{ return 0; }}" for name in functions]
    (folder / "defaults.cc").write_text("\n".join(['extern "C" {', *defaults, "}"]))
    sources = [SOURCES / "stand_in.cc", SOURCES / "emulator.cc", folder / "defaults.cc"]
    flags = ["-std=c++17", "-shared", "-fPIC", f"-Wl,--version-script={folder / 'versions'}"]
    subprocess.run(["g++", *flags, *sources, "-o", folder / "stand_in.so"], check=True)
    return folder / "stand_in.so"


def environment(built, folder, without=(), **variables):
    """The environment of a process that finds the stand-ins, except for those in `without`."""
    folder.mkdir(exist_ok=True)
    for name in set(LIBRARIES) - set(without):
        (folder / name).symlink_to(built)
    paths = [str(SOURCES.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    found = {"LD_LIBRARY_PATH": str(folder), "PYTHONPATH": os.pathsep.join(paths)}
    return os.environ | found | {"XDG_CACHE_HOME": str(built.parent)} | variables


def run_script(script, environment, *arguments):
    """Run Python code on the stand-ins. Return the JSON that it prints, and its standard error."""
    command = [sys.executable, "-c", script, *map(str, arguments)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


def variable(name):
    """In a process on the stand-ins, one of their counters or settings."""
    return ctypes.c_int64.in_dll(ctypes.CDLL(DRIVER), name)
