"""The BentoML service."""

import os

# BentoML reads this once, the first time that it would report.
os.environ["BENTOML_DO_NOT_TRACK"] = "True"

from .service import create_service
from .settings import Limits, Settings

__all__ = ["Limits", "Settings", "create_service"]
