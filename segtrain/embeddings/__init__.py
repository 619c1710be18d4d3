"""The word encoder: an acoustic embedding for each word segment."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from segtrain.base.formatting import counted
from segtrain.training.task import Phase, Task

if TYPE_CHECKING:
    from segtrain.embeddings.model import WordsModel
    from segtrain.training.job import Job


class WordsTask(Task["WordsModel"]):
    name = "words"
    verb = "embed"
    needs_segments = True
    unused_settings = ("aligner", "decode", "text.lexicon", "text.language", "augment.degrade", "train.settled_ms")

    def model_class(self) -> type["WordsModel"]:
        from segtrain.embeddings.model import WordsModel

        return WordsModel

    def phases(self, job: "Job") -> Iterator[Phase]:
        from segtrain.embeddings.training import phases

        return phases(job)

    def describe(self, facts: Mapping[str, Any]) -> list[str]:
        if not facts.get("words_too_long"):
            return []
        remedy = f"a segment length of {facts['length_that_fits_all']} would fit all"
        return [f"{counted(facts['words_too_long'], 'word')} had more labels than frames; {remedy}"]


WORDS = WordsTask()
