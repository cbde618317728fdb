from importlib.util import find_spec
from pathlib import Path

import pytest

import stand_in


@pytest.fixture(scope="session")
def built_stand_in(tmp_path_factory):
    if not stand_in.PROVIDER.exists():
        pytest.skip("this onnxruntime has no CUDA provider for Linux")
    nvidia = find_spec("nvidia")
    folders = nvidia.submodule_search_locations if nvidia else []
    if any(any(Path(folder).rglob("libcudart.so*")) for folder in folders):
        pytest.skip("NVIDIA's own libraries are installed, and would be loaded first")
    return stand_in.build(tmp_path_factory.mktemp("stand_in"))


@pytest.fixture
def on_stand_in(built_stand_in, tmp_path):
    """`on_stand_in(...)` is the environment of a process that takes the stand-ins for a GPU."""
    return lambda **options: stand_in.environment(built_stand_in, tmp_path / "lib", **options)
