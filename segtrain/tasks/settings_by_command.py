"""Which settings each command uses, so that it can warn of one that the user gave in vain."""

from segtrain.base.settings import DEFAULTS, Settings, keys_among
from segtrain.tasks.compatibility import FIXED_BY_TRAINING, idle_keys
from segtrain.tasks.registry import task_of

_READING_FILES = ("corpus.tiers", "corpus.encoding")
_SPELLING = ("text", "aligner.mandarin")
_IN_USING_A_MODEL = (
    "corpus",
    *_SPELLING,
    "aligner.learn_spelling",
    "aligner.scale",
    "aligner.landmarks",
    "aligner.mismatches",
    "decode",
    *FIXED_BY_TRAINING,
)


USED_BY_EVALUATE = keys_among("task", "corpus", "text.punctuation", "text.letters", "text.units") - {"corpus.channel"}
USED_BY_SEARCH = keys_among("corpus", *_SPELLING, *FIXED_BY_TRAINING) - {"corpus.one_word"}
USED_FOR_REFERENCE = keys_among("task", *_READING_FILES)


def used_by_run(settings: Settings) -> set[str]:
    return set(filter(task_of(settings).uses, DEFAULTS)) - idle_keys(settings)


def used_by_training(settings: Settings, dataset: Settings) -> set[str]:
    """The settings that `train` uses. The corpus is read and cut already, so those settings count only if unchanged."""
    chosen = settings.flat()
    of_dataset = dataset.flat()
    too_late = {key for key in keys_among("corpus", "segments") if chosen[key] != of_dataset[key]}
    if settings.aligner.corrected:
        too_late.difference_update(_READING_FILES)
    if settings.text.lexicon or settings.decode.arpa:
        too_late.discard("corpus.encoding")
    return used_by_run(settings) - too_late


def used_with_model(settings: Settings) -> set[str]:
    """The settings that `align`, `segment` or `transcribe` uses."""
    used = used_by_run(settings) & keys_among(*_IN_USING_A_MODEL) - {"decode.order", "corpus.one_word"}
    is_greedy = settings.decode.beam == 1
    return used - (keys_among("decode") - {"decode.beam"}) if is_greedy else used
