"""Builds the kernel library. All else about the package is in pyproject.toml."""

from pathlib import Path

from setuptools import Extension, setup

KERNELS = Path("runtime/kernels")

setup(
    ext_modules=[
        Extension(
            # onnxruntime loads this file; Python never imports it.
            "gnnserve.runtime._kernels",
            sources=sorted(path.as_posix() for path in KERNELS.glob("*.cc")),
            depends=sorted(path.as_posix() for path in KERNELS.rglob("*.h")),
            extra_compile_args=[
                *("-std=c++17", "-O3", "-g0", "-fvisibility=hidden"),
                *("-ffp-contract=fast", "-fno-math-errno"),
            ],
            language="c++",
            # With no compiler the install goes on, and models run their standard-op bodies.
            optional=True,
            py_limited_api=True,
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
