"""A recogniser's model: its network, and what it knows of the training text."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from segtrain.training.standard_ctc import CtcModel


@dataclass
class RecognizerModel(CtcModel):
    ngram_counts: dict[str, int] = field(default_factory=dict)
    typed_forms: dict[str, str] = field(default_factory=dict)
    """From a word's key to how it was most often typed."""

    stored_fields: ClassVar[Mapping[str, str]] = {"ngrams": "ngram_counts", "forms": "typed_forms"}
