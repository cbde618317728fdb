import os
from functools import cache
from types import SimpleNamespace

import pytest
from hypothesis import settings

import toys

# Before any test imports them: onnxruntime, BentoML and OpenVINO all report home by default.
os.environ.update(ORT_DISABLE_TELEMETRY="1", BENTOML_DO_NOT_TRACK="True", CI="true")
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        from gnnserve.runtime import cuda

        if cuda.obstacle():
            pytest.skip(f"no CUDA: {cuda.obstacle()}")


@pytest.fixture(scope="session", autouse=True)
def graph_cache(tmp_path_factory):
    """Stored graphs stay out of the user's own cache."""
    os.environ["GNNSERVE_GRAPH_CACHE"] = str(tmp_path_factory.mktemp("graph-cache"))


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """`trained(kind)` has the data, run folder and exported model of one of `toys.TASKS`."""

    @cache
    def make(kind):
        from gnnserve.train.exporting import export_run
        from gnnserve.train.recipe import load_recipe
        from gnnserve.train.training import train

        folder = tmp_path_factory.mktemp(kind)
        data = toys.write_problem(folder / "data", kind)
        train(load_recipe(str(data / "recipe.toml")), data, folder / "run", device="cpu")
        export_run(folder / "run", folder / "model.onnx")
        return SimpleNamespace(data=data, run=folder / "run", model=folder / "model.onnx")

    return make


@pytest.fixture
def shared():
    """`shared(name)` is a public data set's folder. The test skips where it is absent."""

    def find(name):
        if not (toys.SHARED / name).exists():
            pytest.skip(f"the {name} data set is not at {toys.SHARED}")
        return toys.SHARED / name

    return find
