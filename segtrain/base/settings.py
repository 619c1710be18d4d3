"""Every setting, with its range and its one default. docs/settings.md explains them to users.

The defaults suit the aligner. A preset in configs/ holds only what differs for its task.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

Layout = Literal["auto", "folder", "kaldi", "librispeech", "timit", "ljspeech", "table", "nemo", "audio"]
Share = Annotated[float, Field(ge=0, lt=1)]

SPEAKER_FIELD = "{speaker}"

_SUFFIX = re.compile(r"[^/\\*?\x00-\x1f]*[^/\\*?\x00-\x20.]")
_CHARACTER_COUNT = re.compile(r"[1-9][0-9]{0,2}")


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True)


class CorpusSettings(Section):
    format: Layout = "auto"
    tiers: list[str] = []
    encoding: str = "utf-8"
    channel: int | None = Field(default=None, ge=1)
    transcript_suffix: str | None = None
    speaker_from_name: str | None = Field(default=None, coerce_numbers_to_str=True)
    one_word: bool = False
    verbatim: bool = False
    speakers: list[str] | None = None
    comments: bool = True
    header_lines: int | None = Field(default=None, ge=0)
    words: Literal["auto", "spaced", "characters"] = "auto"

    @field_validator("transcript_suffix")
    @classmethod
    def _as_ending(cls, suffix: str | None) -> str | None:
        if suffix is None:
            return None
        if not _SUFFIX.fullmatch(suffix):
            raise ValueError("give what follows the recording's name, as in .mb or _trans.txt")
        return f".{suffix}" if suffix[0].isalnum() else suffix

    @field_validator("speaker_from_name")
    @classmethod
    def _count_or_pattern(cls, part: str | None) -> str | None:
        if part is None or _CHARACTER_COUNT.fullmatch(part):
            return part
        before, field, after = part.partition(SPEAKER_FIELD)
        if not field or set(before + after) & set("{}/\\"):
            raise ValueError("give a number of characters, or a file's name with one {speaker}, as in *_{speaker}_*")
        if before.endswith("*") or after.startswith("*"):
            raise ValueError("put the character that separates them between * and {speaker}")
        return part


class TextSettings(Section):
    punctuation: str = ""
    letters: str = ""
    units: list[Annotated[str, Field(min_length=1)]] = []
    lexicon: Path | None = None
    language: str | None = Field(default=None, min_length=1)
    tone_digits: bool = True


class FeatureSettings(Section):
    front_end: str = "mfcc"
    sample_rate: int = Field(default=16_000, ge=4_000, le=96_000)
    window: Literal["hamming", "hann", "rectangular"] = "hamming"
    window_ms: float = Field(default=25, ge=5, le=100)
    hop_ms: float = Field(default=10, ge=2, le=50)
    filters: int = Field(default=26, ge=4, le=128)
    cepstra: int = Field(default=13, ge=2, le=128)
    low_hz: float = Field(default=0, ge=0)
    high_hz: float | None = Field(default=None, gt=0)
    preemphasis: float = Field(default=0.97, ge=0, le=1)
    deltas: int = Field(default=2, ge=0, le=2)
    normalise: bool = True
    pretrained: str | None = Field(default=None, min_length=1)
    pretrained_layer: int | None = Field(default=None, ge=1)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.cepstra > self.filters:
            raise ValueError("cepstra cannot exceed filters")
        if self.hop_ms > self.window_ms:
            raise ValueError("hop_ms cannot exceed window_ms")
        nyquist_hz = self.sample_rate / 2
        high_hz = self.high_hz or nyquist_hz
        if not self.low_hz < high_hz <= nyquist_hz:
            raise ValueError("low_hz must lie below high_hz, and high_hz at or below half the sample_rate")
        return self


class SegmentSettings(Section):
    max_frames: int = Field(default=100, ge=1, le=2_000)
    max_words: int | None = Field(default=None, ge=1, le=1_000_000)
    resample_to: int | None = Field(default=32, ge=1, le=2_000)
    method: Literal["fourier", "linear"] = "fourier"

    @property
    def length(self) -> int:
        return self.resample_to or self.max_frames


class ModelSettings(Section):
    width: int = Field(default=128, ge=8, le=2_048)
    dropout: Share = 0
    kernels: list[Annotated[int, Field(ge=1, le=63)]] = Field(default=[5, 3, 3], min_length=1, max_length=32)
    dilations: list[Annotated[int, Field(ge=1, le=64)]] = Field(default=[], max_length=32)
    subsampling: int = Field(default=1, ge=1, le=8)
    blocks: int = Field(default=0, ge=0, le=32)
    heads: int = Field(default=4, ge=1, le=32)
    embedding: int = Field(default=128, ge=2, le=2_048)
    projection: int | None = Field(default=None, ge=1, le=2_048)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not all(kernel % 2 for kernel in self.kernels):
            raise ValueError("kernels must be odd")
        if self.blocks and self.width % self.heads:
            raise ValueError("width must be a multiple of heads")
        return self


class TrainSettings(Section):
    epochs: int = Field(default=30, ge=1, le=100_000)
    settled_ms: float | None = Field(default=None, gt=0)
    epoch_hours: float | None = Field(default=1, gt=0)
    seed: int = Field(default=0, ge=0, lt=2**32)
    batch_size: int = Field(default=8, ge=1, le=65_536)
    learning_rate: float = Field(default=0.006, gt=0, le=1)
    schedule: Literal["constant", "cosine"] = "cosine"
    weight_decay: Share = 0.01
    averaging: Share = 0.1
    validation: float = Field(default=0.06, ge=0, le=0.5)
    contrast: float = Field(default=1, ge=0)
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    triton: bool = True
    checkpoint_seconds: float = Field(default=20, ge=0)
    tensorboard: bool = False


class AugmentSettings(Section):
    noise: float = Field(default=0.4, ge=0, le=10)
    cepstrum_mask: Share = 0.15
    band_mask: Share = 0
    time_mask: Share = 0
    speed: float = Field(default=0, ge=0, le=0.5)
    warp: float = Field(default=0, ge=0, le=0.5)
    degrade: float = Field(default=0, ge=0, le=1)


class AlignerSettings(Section):
    from_scratch: bool = False
    phones: bool = False
    learn_spelling: bool = True
    states: int | None = Field(default=None, ge=1, le=8)
    flat_start_rounds: int = Field(default=20, ge=1, le=1_000)
    scale: float = Field(default=0.3, gt=0, le=2)
    mismatches: bool = True
    landmarks: bool = True
    romanise: bool = True
    mandarin: bool | None = None
    corrected: Path | None = None


class DecodeSettings(Section):
    beam: int = Field(default=32, ge=1, le=10_000)
    order: int = Field(default=3, ge=1, le=6)
    weight: float = Field(default=0.35, ge=0, le=100)
    word_bonus: float = Field(default=1, ge=-100, le=100)
    unknown_penalty: float | None = Field(default=12, ge=0)
    letter_weight: float = Field(default=0, ge=0, le=100)
    arpa: Path | None = None


class Settings(Section):
    """All settings of a command, in sections. A dotted key such as `train.epochs` names one."""

    task: str = "aligner"
    corpus: CorpusSettings = CorpusSettings()
    text: TextSettings = TextSettings()
    features: FeatureSettings = FeatureSettings()
    segments: SegmentSettings = SegmentSettings()
    model: ModelSettings = ModelSettings()
    train: TrainSettings = TrainSettings()
    augment: AugmentSettings = AugmentSettings()
    aligner: AlignerSettings = AlignerSettings()
    decode: DecodeSettings = DecodeSettings()

    @property
    def projected_size(self) -> int:
        """The columns that a pretrained encoder adds to a network's frames. Training settles `model.projection`."""
        return (self.model.projection or 0) if self.features.pretrained else 0

    def flat(self) -> dict[str, object]:
        """The values by their dotted keys, such as `train.epochs`."""
        values: dict[str, object] = {}
        for name, section in self.model_dump(mode="json").items():
            if isinstance(section, dict):
                values |= {f"{name}.{key}": value for key, value in section.items()}
            else:
                values[name] = section
        return values

    def with_values(self, values: Mapping[str, object]) -> "Settings":
        """A copy in which these dotted keys have new values."""
        return Settings.model_validate(nested(self.flat() | dict(values)))


DEFAULTS = Settings().flat()
PATH_KEYS = ("text.lexicon", "aligner.corrected", "decode.arpa")


def nested(values: Mapping[str, object]) -> dict[str, Any]:
    """From dotted keys to a dictionary for each section."""
    sections: dict[str, Any] = {}
    for key, value in values.items():
        section, _, name = key.rpartition(".")
        if section:
            sections.setdefault(section, {})[name] = value
        else:
            sections[name] = value
    return sections


def keys_among(*names: str) -> set[str]:
    """The dotted keys that these names stand for. Each name is a key or a whole section."""
    return {key for key in DEFAULTS if key in names or key.partition(".")[0] in names}
