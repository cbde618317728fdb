"""NVIDIA's real compiler builds every kernel, which needs no GPU."""

import re

import pytest

from gnnserve.runtime import ModelError
from gnnserve.runtime.cuda import nvrtc

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(nvrtc.library() is None, reason="NVRTC is not installed"),
]


@pytest.mark.parametrize("architecture", [75, 80, 89, 90, 100, 120])
def test_every_kernel_compiles_without_spills(architecture):
    cubin, log = nvrtc.compile_kernels(architecture)
    listed = re.findall(r"EACH\((\w+),", (nvrtc.SOURCES / "kernel_list.h").read_text())
    spills = re.findall(r"for gnnserve_(\w+)\n.* (\d+) bytes spill stores", log)
    assert listed and dict(spills) == dict.fromkeys(listed, "0")
    assert cubin.startswith(b"\x7fELF") and "warning" not in log


def test_the_code_is_kept_and_made_again_if_damaged(tmp_path, monkeypatch):
    compiled = []

    def compile_kernels(architecture):
        compiled.append(architecture)
        return nvrtc.Compiled(f"code for {architecture}".encode(), "")

    monkeypatch.setattr(nvrtc, "compile_kernels", compile_kernels)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert nvrtc.cubin_for(90) == nvrtc.cubin_for(90) == b"code for 90" and compiled == [90]
    (kept,) = tmp_path.rglob("*.bin")
    kept.write_bytes(kept.read_bytes()[:-1])
    assert nvrtc.cubin_for(90) == b"code for 90" and nvrtc.cubin_for(75) == b"code for 75"
    monkeypatch.setenv("XDG_CACHE_HOME", str(kept))  # No folder can be made there.
    assert nvrtc.cubin_for(90) == b"code for 90" and compiled == [90, 90, 75, 90]


def test_a_gpu_that_is_too_old_gets_one_line():
    with pytest.raises(ModelError, match=r"^NVRTC cannot compile for sm_60: .*architecture.*$"):
        nvrtc.compile_kernels(60)
