"""What a task needs, what it builds, in which phases it trains, and what it writes.

The command line reads the tasks before it has parsed an argument. So this module and each task's `__init__` import
numpy, pydantic and torch only inside the methods that train or run a model.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, TypeVar

if TYPE_CHECKING:
    from segtrain.acoustic.model import Model
    from segtrain.audio.fine_spectrum import FineSpectrum
    from segtrain.base.alignment import Alignment
    from segtrain.base.arrays import Frames
    from segtrain.base.records import Line
    from segtrain.base.settings import Settings
    from segtrain.corpus.frame_spans import FrameSpans
    from segtrain.training.job import Job
    from segtrain.training.objective import Objective

ModelT = TypeVar("ModelT", bound="Model")

MAIN_PHASE = "main"


@dataclass
class Preparation:
    """A phase that works something out for the later ones. The run keeps its result, so a resumed run skips it."""

    name: str
    compute: Callable[[], Any]
    """Runs on every rank, and gives all the same value, made of JSON's types."""
    result: Any = field(init=False, default=None)


@dataclass
class Training:
    """A phase that trains the objective's model on the run's device, with checkpoints."""

    objective: "Objective[Any, Any]"
    name: str = MAIN_PHASE
    label: str = "Training"


Phase = Preparation | Training


class Task(ABC, Generic[ModelT]):
    """A kind of model that segtrain can train. Each has one instance, in the table of `tasks/registry.py`."""

    name: str
    """The value of the setting `task`, and the name of its preset."""
    verb: str
    """The command that uses its model. `align` takes the model of every task that names it."""
    needs_text = True
    """Whether `prep` skips audio that has no transcript."""
    needs_segments = False
    """Whether it learns from word segments, which `prep` cuts where there are word times."""
    writes_alignment = False
    """Whether training ends by timing the dataset's words with `align`."""
    encoder_depth = 5 / 6
    """The layer of a pretrained encoder that suits it, as a share of all. Datasets store every task's."""
    unused_settings: tuple[str, ...] = ()
    """Keys and whole sections. A user who gives one is told so."""

    def uses(self, key: str) -> bool:
        """Whether the setting makes a difference to this task."""
        section, _, _ = key.partition(".")
        return key not in self.unused_settings and section not in self.unused_settings

    def problem_with(self, settings: "Settings") -> str | None:
        """Why this task cannot use the settings."""
        return None

    @abstractmethod
    def model_class(self) -> type[ModelT]:
        pass

    @abstractmethod
    def phases(self, job: "Job") -> Iterator[Phase]:
        """Yields the steps of training, each of which has run before the next is asked for.

        The last is the main one.
        """

    def align(
        self,
        model: ModelT,
        frames: "Frames",
        lines: Sequence["Line"],
        start: float,
        seconds: float,
        corrected: "FrameSpans | None" = None,
        spectrum: "FineSpectrum | None" = None,
    ) -> "Alignment":
        """For a task that writes an alignment. A SegtrainError skips the utterance.

        `start` is where the frames begin on the recording's clock, and `seconds` is their audio's length.
        `spectrum` is the audio's, unless that has gone or `aligner.landmarks` is off.
        """
        raise NotImplementedError

    def describe(self, facts: Mapping[str, Any]) -> list[str]:
        """Lines for the screen, from the facts that its objective left in the run's summary."""
        return []
