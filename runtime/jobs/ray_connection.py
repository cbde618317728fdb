"""Connects to Ray, or starts it on loopback, with its reports to the outside turned off."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ...base.errors import ModelError


@contextmanager
def connect_to_ray(address: str) -> Iterator[Any]:
    """Yield the `ray` module, connected. A connection that exists already is kept."""
    with TemporaryDirectory(prefix="gnnserve-") as home:
        variables = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_DATA_DISABLE_PROGRESS_BARS": "1"}
        options: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
        if address == "local":
            # Even with statistics off, a new head node probes cloud metadata addresses unless it
            # finds a cluster configuration at home, and may post one report.
            Path(home, "ray_bootstrap_config.yaml").write_text("{}")
            variables |= {"HOME": home, "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9"}
            variables |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # It then binds loopback only.
            options |= {"_node_ip_address": "127.0.0.1", "include_dashboard": False}
        with _environment(variables):
            import ray
            import ray.data

            if ray.is_initialized():
                yield ray
                return
            logging.getLogger("ray.data").setLevel(logging.CRITICAL)
            try:
                ray.init(address, **options)
            except (ConnectionError, RuntimeError, ValueError) as error:
                raise ModelError(f"cannot reach Ray at {address}: {error}") from None
            try:
                yield ray
            finally:
                ray.shutdown()


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    """Set environment variables, and restore them afterwards."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
