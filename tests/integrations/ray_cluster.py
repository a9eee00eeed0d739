"""A real Ray cluster on loopback. Each node has a shopfloor home of its own.

It is kept by a process of its own, which runs this file: Ray reads some settings when it is imported.
"""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

_PATIENCE_SECONDS = 300
_TRIES = 4


def wait_until(condition, what):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        # Without this file, Ray asks the clouds' metadata addresses where it runs, even with usage stats off.
        (folder / "ray_bootstrap_config.yaml").write_text("{}")
        # For the nodes and for every driver.
        self.env = {
            "HOME": str(folder),
            "RAY_TMPDIR": str(folder),
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            "RAY_USAGE_STATS_ENABLED": "0",
            # With usage stats off, Ray still reports that they are off.
            "RAY_USAGE_STATS_REPORT_URL": "",
            # Take loopback as this machine's address, and do not look for a route to the internet.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_enable_metrics_collection": "0",
            # A lost node is noticed in seconds, a slow worker is waited for, and none is ended for others' memory.
            "RAY_health_check_period_ms": "500",
            "RAY_worker_register_timeout_seconds": str(_PATIENCE_SECONDS),
            "RAY_memory_monitor_refresh_ms": "0",
            "OMP_NUM_THREADS": "1",
        }
        command, pipes = [sys.executable, __file__], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.keeper = subprocess.Popen(command, env=os.environ | self.env, cwd=folder, text=True, **pipes)

    def start(self, node):
        self._tell(f"start {node}")
        self.address, self.client_address = (self.folder / "addresses").read_text().split()

    def kill(self, node):
        self._tell(f"kill {node}")

    def received(self, kind, node="*"):
        return sorted(path for path in self.folder.glob(f"{node}/cache/received/{kind}-*/*") if path.is_file())

    def _tell(self, order):
        print(order, file=self.keeper.stdin, flush=True)
        assert "done\n" in self.keeper.stdout, f"the cluster could not {order}"


@contextmanager
def started_cluster(*nodes):
    # Ray's sockets need a short path.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        cluster = Cluster(Path(folder))
        with cluster.keeper:
            for node in nodes:
                cluster.start(node)
            yield cluster


def _keep():
    """Obey each line of input. When the input ends, stop the nodes."""
    from ray.cluster_utils import Cluster

    cluster, nodes = Cluster(), {}
    for order, name in map(str.split, sys.stdin):
        if order == "start":
            os.environ["SHOPFLOOR_HOME"] = str(Path(name).absolute())
            nodes[name] = _add_node(cluster)
        else:
            cluster.remove_node(nodes.pop(name), allow_graceful=False)
        print("done", flush=True)
    # Ray carries it. Left to themselves, workers would outlive their nodes for a while.
    import psutil

    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _add_node(cluster, tries=_TRIES):
    """Ray gives a node a fixed time to start, which a loaded machine can overrun."""
    settings = {}
    if not cluster.head_node:
        port, client_port = free_port(), free_port()
        Path("addresses").write_text(f"127.0.0.1:{port} ray://127.0.0.1:{client_port}")
        settings = {"gcs_server_port": port, "include_dashboard": False, "no_monitor": True}
        if os.environ.get("SHOPFLOOR_TESTS_SLOW") == "1":
            settings["ray_client_server_port"] = client_port
    try:
        return cluster.add_node(node_ip_address="127.0.0.1", **settings)
    except Exception as error:
        if tries == 1 or "timed out" not in str(error).lower():
            raise
        return _add_node(cluster, tries - 1)


if __name__ == "__main__":
    _keep()
