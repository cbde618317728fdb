"""What stored_graph.py times a look-up against: our own server, with a handler that does nothing.

It is the service of `gnnserve serve`, whose `POST /v1/receipts` reads the body and answers `{}`.
"""

import os

from starlette.requests import Request

from gnnserve.serve import Settings, create_service
from gnnserve.serve.receipt_routes import ReceiptRoutes
from gnnserve.serve.responses import Response


async def empty_handler(self: ReceiptRoutes, request: Request, body: bytes) -> Response:
    return Response([b"{}"])


ReceiptRoutes.read_receipt = empty_handler
service = create_service(
    Settings({"m": os.environ["MODEL"]}, "cpu", graphs={"m": os.environ["GRAPH"]})
)
