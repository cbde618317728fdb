"""Our routes as a BentoML service.

BentoML runs the workers, the health routes and the Bento. The model routes are not `@bentoml.api`
methods, because those read a body of any size before any check, batch by counting requests, and
fail a whole batch for one bad graph. They also stand in front of BentoML's middleware, whose
timeout keeps 5 kB of every request alive until it would have fired.
"""

import sys
from typing import Any

import bentoml
from starlette.types import Receive, Scope, Send

from .catalogue import Catalogue
from .routes import Api
from .settings import Settings, api_key

_BENTOML_PATHS = ("/livez", "/readyz", "/healthz", "/static_content/")


def create_service(settings: Settings) -> Any:
    """A `bentoml.Service`, for `bentoml serve` and `bentoml build`."""
    running: list[Api] = []

    class Worker:
        def __init__(self) -> None:
            """A worker accepts nothing, not even /readyz, until this has warmed every model."""
            sys.setswitchinterval(5e-4)  # Or a model's thread idles 5 ms for the GIL after a run.
            running[:] = [Api(Catalogue(settings), settings.limits, api_key())]

    class Service(bentoml.Service):
        def to_asgi(self, is_main: bool = True) -> Any:
            theirs: Any = super().to_asgi(is_main)

            async def app(scope: Scope, receive: Receive, send: Send) -> None:
                # Whatever else BentoML has stays hidden: its index page loads a tracker.
                ours = scope["type"] == "http" and not scope["path"].startswith(_BENTOML_PATHS)
                await (running[0] if ours else theirs)(scope, receive, send)

            return app

    gpu: Any = {"resources": {"gpu": 1}} if settings.device == "cuda" else {}
    return bentoml.service(
        name="gnnserve",
        service_class=Service,
        workers=settings.workers,
        metrics={"enabled": False},
        logging={"access": {"enabled": False}},
        **gpu,
    )(Worker)
