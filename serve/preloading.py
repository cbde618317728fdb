"""Loads everything once in the supervisor, so that a fault stops start-up before any worker."""

from dataclasses import replace

from ..base.errors import InputError, ModelError
from ..runtime import cuda
from ..runtime.stored.store_file import Store
from .catalogue import Catalogue
from .settings import Settings

# An open store is never removed from the cache, so a worker that starts later still finds it.
_OPEN_STORES: list[Store] = []


def load_once(copied: Settings, original: Settings) -> Settings:
    """Load the copied models as a worker will, and score and store their graphs.

    Returns the workers' settings. They name the device, and each graph's store.
    """
    # A process keeps memory on a GPU that it has once used, so only the workers use one.
    has_gpu = copied.device != "cpu" and cuda.obstacle() is None
    try:
        catalogue = Catalogue(replace(copied, device="cpu") if has_gpu else copied)
    except (InputError, ModelError) as error:
        message = str(error)
        for name, copy in copied.models.items():
            message = message.replace(str(copy), str(original.models[name]))
        raise type(error)(message) from None
    _OPEN_STORES.extend(graph.contents.store for graph in catalogue.graphs.values())
    stores = {name: str(graph.store_path.absolute()) for name, graph in catalogue.graphs.items()}
    return replace(copied, device=copied.device if has_gpu else catalogue.device, graphs=stores)
