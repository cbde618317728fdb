"""Our routes as a BentoML service.

BentoML runs the workers, the health routes and the Bento. The model routes are an ASGI middleware
and not `@bentoml.api` methods, because those read a body of any size before any check, batch by
counting requests, and fail a whole batch for one bad graph.
"""

import sys
from typing import Any

import bentoml
from starlette.types import ASGIApp, Receive, Scope, Send

from .catalogue import Catalogue
from .routes import Api
from .settings import Settings, api_key

_BENTOML_PATHS = ("/livez", "/readyz", "/healthz", "/static_content/")


def create_service(settings: Settings) -> Any:
    """A `bentoml.Service`, for `bentoml serve` and `bentoml build`."""
    running: list[Api] = []

    class Routes:
        def __init__(self, app: ASGIApp) -> None:
            self._bentoml = app

        async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
            # Whatever else BentoML has stays hidden: its index page loads a tracker.
            ours = scope["type"] == "http" and not scope["path"].startswith(_BENTOML_PATHS)
            await (running[0] if ours else self._bentoml)(scope, receive, send)

    @bentoml.service(
        name="gnnserve",
        workers=settings.workers,
        traffic={"timeout": 600},
        metrics={"enabled": False},
        logging={"access": {"enabled": False}},
        **({"resources": {"gpu": 1}} if settings.device == "cuda" else {}),  # pyright: ignore
    )
    class Service:
        def __init__(self) -> None:
            """A worker accepts nothing, not even /readyz, until this has warmed every model."""
            sys.setswitchinterval(5e-4)  # Or a model's thread idles 5 ms for the GIL after a run.
            running[:] = [Api(Catalogue(settings), settings.limits, api_key())]

    service: Any = Service
    service.add_asgi_middleware(Routes)
    return service
