"""Lists the packages and builds the compiled parts. All else is in pyproject.toml."""

from pathlib import Path

from setuptools import Extension, find_packages, setup
from setuptools.command.build_py import build_py


def compiled(name: str, folder: str) -> Extension:
    return Extension(
        name,
        sources=sorted(path.as_posix() for path in Path(folder).rglob("*.cc")),
        depends=sorted(path.as_posix() for path in Path(folder).rglob("*.h")),
        extra_compile_args=[
            *("-std=c++17", "-O3", "-g0", "-fvisibility=hidden"),
            *("-ffp-contract=fast", "-fno-math-errno"),
        ],
        language="c++",
        # With no compiler the install goes on, with NumPy and standard ops in their place.
        optional=True,
        py_limited_api=True,
    )


class WithTopPackage(build_py):
    """As a mere namespace, an install would lose to a clone named gnnserve beside a script."""

    def run(self) -> None:
        super().run()
        (folder := Path(self.build_lib, "gnnserve")).mkdir(parents=True, exist_ok=True)
        (folder / "__init__.py").touch()


setup(
    packages=[f"gnnserve.{name}" for name in find_packages()],
    cmdclass={"build_py": WithTopPackage},
    ext_modules=[
        compiled("gnnserve.runtime._kernels", "runtime/kernels"),  # Only onnxruntime loads it.
        compiled("gnnserve.graphs._compiled", "graphs/compiled"),
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
