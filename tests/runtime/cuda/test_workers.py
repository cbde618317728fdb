"""A server's workers share out the GPUs, which are stand-ins here."""

import json

import pytest

import toys
from servers import serving, wait_until


@pytest.mark.slow
def test_each_worker_takes_a_gpu_and_the_supervisor_none(on_stand_in, tmp_path):
    (log := tmp_path / "allocations").touch()
    gpus = on_stand_in(STAND_IN_GPUS="2", CUDA_VISIBLE_DEVICES="5,3", STAND_IN_LOG=str(log))

    def gpu_of_each_process():
        return dict(line.split() for line in log.read_text().splitlines())

    with serving(tmp_path, "--workers", 2, **gpus) as server:
        wait_until(lambda: len(gpu_of_each_process()) >= 2)
        assert sorted(gpu_of_each_process().values()) == ["3", "5"]
        assert str(server.process.pid) not in gpu_of_each_process()
        # The stand-ins give wrong numbers, so each worker goes back to the CPU, and says why.
        receipt = json.loads(toys.EXAMPLE.read_text())
        assert server.http.post("/v1/receipts", json=receipt).is_success
        assert "a trial run gave a wrong answer" in server.log.read_text()
