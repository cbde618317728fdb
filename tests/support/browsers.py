"""A real Chromium and a real reverse proxy, which talk only over loopback."""

import shutil
import subprocess
from contextlib import contextmanager

import httpx
import pytest

from servers import free_port, wait_until

PREFIX = "/tools/receipts/"

_CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_NGINX_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    server {{
        listen 127.0.0.1:{port};
        location {prefix} {{ proxy_pass {upstream}/; }}
    }}
}}
"""


def program(*names):
    """Return the path of the first of these programs that is installed, or skip the test."""
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        pytest.skip(f"{names[0]} is not on the PATH")
    return path


def launch_chromium(playwright):
    path = program("chromium", "google-chrome")
    return playwright.chromium.launch(executable_path=path, args=_CHROMIUM_FLAGS)


@contextmanager
def behind_nginx(folder, upstream):
    """Yield the origin of an nginx that serves `upstream` under `PREFIX`, and nothing else."""
    port, config = free_port(), folder / "nginx.conf"
    config.write_text(_NGINX_CONFIG.format(port=port, prefix=PREFIX, upstream=upstream))
    nginx = program("nginx", "/usr/sbin/nginx")
    process = subprocess.Popen([nginx, "-p", folder, "-c", config, "-e", "stderr"])
    try:
        origin = f"http://127.0.0.1:{port}"
        wait_until(lambda: httpx.get(f"{origin}{PREFIX}livez", trust_env=False).is_success, 20)
        yield origin
    finally:
        process.terminate()
        process.wait(20)
