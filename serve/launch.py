"""Starts the server, after checking all that can stop it from starting."""

import ipaddress
import logging
import os
import socket
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from .settings import API_KEY, SETTINGS, Settings, api_key

log = logging.getLogger(__name__)


def serve(settings: Settings, host: str, port: int) -> None:
    """Run until SIGTERM or Ctrl-C, and then finish the requests that were accepted."""
    import bentoml
    from bentoml._internal.configuration.containers import BentoMLContainer

    from .catalogue import Catalogue

    address, key = _free_address(host, port), api_key()
    # A worker that cannot start is replaced for ever, so a bad model has to be found here.
    device = Catalogue(settings).device
    models = {name: Path(path).absolute() for name, path in settings.models.items()}
    if not ipaddress.ip_address(address).is_loopback and not key:
        log.warning("warning: anyone who can reach %s can use the models; set %s", host, API_KEY)
    with TemporaryDirectory(prefix="gnnserve-") as home:
        # Servers that shared a home would share, and clear, each other's metrics.
        os.environ["BENTOML_HOME"] = home
        BentoMLContainer.bentoml_home.set(home)
        os.environ[SETTINGS] = replace(settings, models=models, device=device).to_json()
        log.info("serving on http://%s:%d", f"[{address}]" if ":" in address else address, port)
        target = f"{__package__}.worker:service"
        os.dup2(2, 1)  # BentoML and its workers log to standard output, and messages go to error.
        bentoml.serve(target, host=address, port=port, working_dir=home, blocking=True)


def _free_address(host: str, port: int) -> str:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        with socket.socket(family) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind(address)
    except OSError as error:
        raise ValueError(f"cannot listen on {host}:{port}: {error.strerror}") from None
    return str(address[0])
