"""Wraps our routes in a BentoML service.

BentoML runs the workers and the health routes, and builds the Bento. The model routes are not
`@bentoml.api` methods, because those read a body of any size before any check, batch by counting
requests, and fail a whole batch for one bad graph. Our routes also bypass BentoML's middleware,
whose timeout keeps 5 kB of every request alive until it would have fired.
"""

import atexit
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import bentoml
from bentoml.images import Image
from starlette.types import Receive, Scope, Send

from .catalogue import Catalogue
from .connections import use_guarded_connections
from .preloading import load_once
from .routes import Api
from .settings import Settings, api_key
from .supervision import Supervisor

_BENTOML_PATHS = ("/livez", "/readyz", "/healthz", "/static_content/")
# With Python's default of 5 ms, a model's thread would wait that long for the GIL after each run.
_GIL_SWITCH_SECONDS = 5e-4


def create_service(settings: Settings, image: Image | None = None) -> Any:
    """Return a `bentoml.Service`, for `bentoml serve` and `bentoml build`.

    Args:
        image: How to build the Bento's container image.
    """
    api: Api  # Made when a worker starts.

    class Worker:
        @bentoml.on_deployment
        @staticmethod
        def prepare() -> None:
            _become_supervisor(settings)

        def __init__(self) -> None:
            """Load and warm every model. Until then the worker answers nothing, even /readyz."""
            nonlocal api
            sys.setswitchinterval(_GIL_SWITCH_SECONDS)
            supervisor = _supervisor_of_worker()
            api = _start_supervised(supervisor) if supervisor else _load(settings)

        @bentoml.on_shutdown
        def clean_up(self) -> None:
            supervisor = _supervisor_of_worker()
            if supervisor and not supervisor.is_alive():
                supervisor.remove_folder()

    class Service(bentoml.Service):
        def to_asgi(self, is_main: bool = True) -> Any:
            bentoml_app: Any = super().to_asgi(is_main)
            if _supervisor_of_worker():
                use_guarded_connections()

            async def app(scope: Scope, receive: Receive, send: Send) -> None:
                # BentoML's other routes stay hidden, as its index page loads a tracker.
                if scope["type"] == "http" and not scope["path"].startswith(_BENTOML_PATHS):
                    await api(scope, receive, send)
                else:
                    await bentoml_app(scope, receive, send)

            return app

    gpu: Any = {"resources": {"gpu": 1}} if settings.device == "cuda" else {}
    return bentoml.service(
        name="gnnserve",
        image=image,
        service_class=Service,
        workers=settings.workers,
        metrics={"enabled": False},
        logging={"access": {"enabled": False}},
        **gpu,
    )(Worker)


def _become_supervisor(settings: Settings) -> None:
    """Copy the models and store the graphs for `bentoml serve`, as `gnnserve serve` has already."""
    announced = Supervisor.from_environment()
    if announced and announced.pid == os.getpid() and announced.has_announced(settings):
        return
    supervisor = Supervisor(os.getpid(), Path(tempfile.mkdtemp(prefix="gnnserve-")))
    atexit.register(supervisor.remove_folder)
    copied = supervisor.copy_models(settings)
    supervisor.announce(load_once(copied, settings) if settings.graphs else copied)


def _supervisor_of_worker() -> Supervisor | None:
    """Return the supervisor, or `None` if the service runs inside its caller's own process."""
    is_worker = bentoml.server_context.worker_index is not None
    return Supervisor.from_environment() if is_worker else None


def _start_supervised(supervisor: Supervisor) -> Api:
    supervisor.end_worker_when_gone()
    try:
        settings = supervisor.settings()
        supervisor.take_gpu(bentoml.server_context.worker_index or 1)
        api = _load(settings)
        supervisor.report_ready()
    except Exception as error:
        supervisor.report_failure(str(error) or type(error).__name__)
        raise
    return api


def _load(settings: Settings) -> Api:
    return Api(Catalogue(settings), settings.limits, api_key())
