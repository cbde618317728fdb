"""For test_cluster.py: runs a job on a two-node cluster, and kills one of its actors part-way."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

assert [name for _, name in socket.if_nameindex() if name.startswith("e")] == []
Path("ray_bootstrap_config.yaml").write_text("{}")
os.environ.update(
    HOME=str(Path.cwd()),
    RAY_USAGE_STATS_ENABLED="0",
    RAY_USAGE_STATS_REPORT_URL="http://127.0.0.1:9",
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
)

import psutil  # noqa: E402
import ray.data  # noqa: E402
from ray.cluster_utils import Cluster  # noqa: E402

from gnnserve.runtime.jobs.map_batches import PredictBatch  # noqa: E402

node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 2**28}
cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
cluster.add_node(**node)

command = ["predict", sys.argv[1], "in.parquet", "-o", "out.parquet", "--ray", cluster.address]
job = subprocess.Popen([sys.executable, "-m", "gnnserve.cli", *command])
while not (finished := list(Path("out.parquet.partial").glob("counts-*"))):
    assert job.poll() is None
    time.sleep(0.01)
ours = psutil.Process().children(recursive=True)
busy = (p for p in ours if p.status() != "zombie" and "ShardWriter" in " ".join(p.cmdline()))
next(p for p in busy if p.cwd() == str(Path.cwd())).kill()
assert len(list(Path("out.parquet.partial").glob("counts-*"))) < 36
assert job.wait() == 0

ray.init(cluster.address, log_to_driver=False)
assert len(ray.nodes()) == 2
ray.data.read_parquet(Path("in.parquet").absolute().as_posix()).materialize().map_batches(
    PredictBatch,
    fn_constructor_args=[sys.argv[1]],
    batch_format="pyarrow",
    batch_size=1024,
    compute=ray.data.ActorPoolStrategy(size=1),
).write_parquet(Path("own").absolute().as_posix())
ray.shutdown()
cluster.shutdown()
