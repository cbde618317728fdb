"""Trains models from recipes, evaluates them, and exports them.

The names here are imported on first use, because most of them need torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .evaluation import evaluate
    from .exporting import export_run
    from .recipe import Recipe, load_recipe
    from .task import Evaluation
    from .training import train

__all__ = ["Evaluation", "Recipe", "evaluate", "export_run", "load_recipe", "train"]

_MODULE_OF = {
    "Evaluation": "task",
    "Recipe": "recipe",
    "evaluate": "evaluation",
    "export_run": "exporting",
    "load_recipe": "recipe",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULE_OF[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
