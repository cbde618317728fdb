"""For test_cluster.py: runs jobs on a cluster that is told that it has a GPU."""

import os
import socket
from pathlib import Path

assert [name for _, name in socket.if_nameindex() if name.startswith("e")] == []
Path("ray_bootstrap_config.yaml").write_text("{}")
os.environ.update(
    HOME=str(Path.cwd()),
    RAY_USAGE_STATS_ENABLED="0",
    RAY_USAGE_STATS_REPORT_URL="http://127.0.0.1:9",
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
)

import pytest  # noqa: E402
import ray  # noqa: E402

from gnnserve.graphs import InputError  # noqa: E402
from gnnserve.runtime.jobs import predict_files  # noqa: E402

MODEL = Path(__file__).parents[2] / "stored" / "2" / "graphs.onnx"
GRAPH = '{"x": [[1, 3]], "edge_index": []}\n'

cluster = ray.init(
    "local",
    num_cpus=1,
    num_gpus=1,
    object_store_memory=2**28,
    include_dashboard=False,
    _node_ip_address="127.0.0.1",
)
address = cluster.address_info["address"]
source, statuses = Path("in.jsonl"), []
source.write_text(GRAPH + "broken\n")
end = predict_files(MODEL, source, "out.jsonl", ray=address, on_progress=statuses.append)
assert (end.done, end.failed) == (1, 1) and "in.jsonl:2" in statuses[0].new_errors[0]
assert "prediction" in Path("out.jsonl/part-000000.jsonl").read_text()

with pytest.raises(InputError, match="changed while the job ran"):
    predict_files(
        MODEL, source, "again.jsonl", ray=address, on_progress=lambda _: source.write_text(GRAPH)
    )
assert not list(Path().glob("again*"))
ray.shutdown()
