"""Starts the server, after checking everything that could stop it from starting."""

import ipaddress
import logging
import os
import socket
from pathlib import Path
from tempfile import TemporaryDirectory

import bentoml
from bentoml._internal.configuration.containers import BentoMLContainer

from ..base.errors import InputError, ModelError
from .preloading import load_once
from .settings import API_KEY_VARIABLE, SETTINGS_VARIABLE, Settings, api_key
from .supervision import Supervisor

log = logging.getLogger(__name__)


def serve(settings: Settings, host: str, port: int) -> None:
    """Run until SIGTERM or Ctrl-C, and then finish the requests that were accepted."""
    address = _free_address(host, port)
    has_key = bool(api_key())
    with TemporaryDirectory(prefix="gnnserve-") as folder:
        supervisor = Supervisor(os.getpid(), Path(folder))
        copied = load_once(supervisor.copy_models(settings), settings)
        supervisor.announce(copied)
        os.environ[SETTINGS_VARIABLE] = copied.to_json()

        if not has_key and not ipaddress.ip_address(address).is_loopback:
            message = "warning: anyone who can reach %s can use the models; set %s"
            log.warning(message, host, API_KEY_VARIABLE)
        log.info("serving on http://%s:%d", f"[{address}]" if ":" in address else address, port)
        _run_bentoml(address, port, folder)

        if reason := supervisor.failure():
            raise ModelError(f"the server stopped because no worker could start: {reason}")


def _run_bentoml(address: str, port: int, home: str) -> None:
    # Servers that shared a BentoML home would share, and clear, each other's metrics.
    os.environ["BENTOML_HOME"] = home
    BentoMLContainer.bentoml_home.set(home)
    # BentoML and its workers log to standard output, but our messages belong on standard error.
    os.dup2(2, 1)
    service = f"{__package__}.worker:service"
    bentoml.serve(service, host=address, port=port, working_dir=home, blocking=True)


def _free_address(host: str, port: int) -> str:
    """Return the host's IP address, IPv4 if it has one, after checking that the port is free."""
    try:
        candidates = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        ipv4 = [candidate for candidate in candidates if candidate[0] == socket.AF_INET]
        family, *_, address = (ipv4 or candidates)[0]
        with socket.socket(family) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind(address)
    except OSError as error:
        raise InputError(f"cannot listen on {host}:{port}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"cannot listen on {host}:{port}: that is not a host name") from None
    return str(address[0])
