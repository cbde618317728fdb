"""Runs a session that is on a GPU."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .kernels import one_run

# CUDA's scatter kernel keeps offsets in 32 bits, and silently misplaces anything beyond.
MAX_ELEMENTS = 2**31 - 1


def run_bound(
    session: Any, inputs: Mapping[str, NDArray], names: Sequence[str], device: str
) -> list[NDArray]:
    """Run `session` with I/O binding, so that outputs stay on the device until the run ends."""
    binding = session.io_binding()
    # onnxruntime keeps no reference to a bound array, so this list has to.
    arrays = [np.require(inputs[given.name], requirements="C") for given in session.get_inputs()]
    for given, array in zip(session.get_inputs(), arrays, strict=True):
        binding.bind_cpu_input(given.name, array)
    for name in names:
        binding.bind_output(name, device)
    with one_run():
        session.run_with_iobinding(binding)
    return binding.copy_outputs_to_cpu()
