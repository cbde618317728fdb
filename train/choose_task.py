"""The one place where a task's name becomes the task."""

from ..base.errors import ModelError
from ..runtime.details import FIELD_EXTRACTION
from .graph_tasks.spec import LEVELS
from .graph_tasks.task import GraphTask
from .task import Task


def choose_task(name: str) -> Task:
    """Return the task that a recipe, or an exported file, calls `name`."""
    if name == FIELD_EXTRACTION:
        from .fields.task import FieldTask  # It imports Faker and Babel, as no other task does.

        return FieldTask()
    if name in LEVELS:
        return GraphTask(name)
    raise ModelError(f"the task {name!r} needs a newer gnnserve")
