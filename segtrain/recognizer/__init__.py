"""The recogniser: standard CTC on utterances, decoded with a word list and n-grams."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from segtrain.training.task import Phase, Task

if TYPE_CHECKING:
    from segtrain.recognizer.model import RecognizerModel
    from segtrain.training.job import Job


class RecognizerTask(Task["RecognizerModel"]):
    name = "recognizer"
    verb = "transcribe"
    unused_settings = (
        "aligner",
        "text.lexicon",
        "text.language",
        "augment.degrade",
        "train.contrast",
        "train.settled_ms",
        "model.embedding",
    )

    def model_class(self) -> type["RecognizerModel"]:
        from segtrain.recognizer.model import RecognizerModel

        return RecognizerModel

    def phases(self, job: "Job") -> Iterator[Phase]:
        from segtrain.recognizer.training import phases

        return phases(job)


RECOGNIZER = RecognizerTask()
