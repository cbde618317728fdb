"""The module that each worker of `gnnserve serve` imports."""

import os

from .service import create_service
from .settings import SETTINGS_VARIABLE, Settings

service = create_service(Settings.from_json(os.environ[SETTINGS_VARIABLE]))
