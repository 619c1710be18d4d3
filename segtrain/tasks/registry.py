"""The tasks that `-c` and the setting `task` can name."""

from typing import TYPE_CHECKING, Any

from segtrain.aligner import ALIGNER
from segtrain.base.errors import SegtrainError
from segtrain.embeddings import WORDS
from segtrain.recognizer import RECOGNIZER
from segtrain.segmenter import DISCOVERY, SEGMENTER
from segtrain.training.task import Task

if TYPE_CHECKING:
    from segtrain.base.settings import Settings

TASKS: dict[str, Task[Any]] = {task.name: task for task in (ALIGNER, RECOGNIZER, WORDS, SEGMENTER, DISCOVERY)}
PRESETS = (*TASKS, "multilingual")
"""What `-c` can name."""


def task_of(settings: "Settings") -> Task[Any]:
    if settings.task not in TASKS:  # Only stored settings get here with such a name.
        raise SegtrainError(f"the saved settings name the unknown task {settings.task!r}; upgrade segtrain")
    return TASKS[settings.task]


def encoder_depths() -> list[float]:
    """The layer of a pretrained encoder that each task takes. A dataset stores them all, so that it serves any task."""
    return [task.encoder_depth for task in TASKS.values()]
