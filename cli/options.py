"""The options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import counted, one_of
from segtrain.tasks.registry import PRESETS

if TYPE_CHECKING:  # The commands name it in their signatures. Importing it would slow --help down.
    from segtrain.tasks.user_settings import Choices as Choices

PATH = click.Path(path_type=Path)
Command = Callable[..., Any]


class Common(NamedTuple):
    """What the user gave for the options that most commands end with."""

    choices: "Choices"
    device: str | None
    strict: bool

    def enforce_strict(self, skipped: int, listing: Path) -> None:
        """Ends the command with an error if --strict was given and inputs were skipped, which `listing` lists."""
        if self.strict and skipped:
            cause = f"it lists {counted(skipped, 'skipped input')}"
            raise SegtrainError(f"{listing}: {cause}; mend them, or leave out --strict")


class _Shorthand(NamedTuple):
    """An option that stands for one setting. Without a metavar, it is a flag."""

    key: str
    metavar: str | None
    help: str
    repeatable: bool = False


_SHORTHANDS = {
    "format": _Shorthand(
        "corpus.format",
        "LAYOUT",
        "folder, kaldi, librispeech, timit, ljspeech, table or nemo, which are recognised; audio ignores all text.",
    ),
    "tier": _Shorthand(
        "corpus.tiers", "NAME", "The TextGrid or ELAN tier to read. Repeat it for several speakers.", repeatable=True
    ),
    "encoding": _Shorthand(
        "corpus.encoding", "NAME", "The code page of text files that are not Unicode, such as cp1252."
    ),
    "channel": _Shorthand("corpus.channel", "N", "Use this audio channel, from 1, in place of the mix of all."),
    "transcript_suffix": _Shorthand(
        "corpus.transcript_suffix", "SUFFIX", "The suffix of the transcripts beside the audio, such as .mb."
    ),
    "speaker_from_name": _Shorthand(
        "corpus.speaker_from_name",
        "PART",
        "The speaker is in the file's name: its first N characters, or as in '*_{speaker}_*'.",
    ),
    "one_word": _Shorthand(
        "corpus.one_word", None, "Each file is one word, as in a word list. Without a transcript, its name is the word."
    ),
    "pretrained": _Shorthand(
        "features.pretrained",
        "MODEL",
        "A pretrained speech encoder: a Hugging Face name or a folder. A trained model remembers its own.",
    ),
    "lexicon": _Shorthand("text.lexicon", "FILE", "Pronunciations in CMUdict or MFA format; gives a phone tier."),
    "language": _Shorthand(
        "text.language", "CODE", "Such as de or en-US. Gives a phone tier in IPA, and reads numbers; needs espeak-ng."
    ),
    "from_scratch": _Shorthand("aligner.from_scratch", None, "Train an aligner without the built-in model's weights."),
    "corrected": _Shorthand(
        "aligner.corrected",
        "PATH",
        "An alignment folder that you corrected, or a CTM file or TextGrids, to learn from.",
    ),
    "beam": _Shorthand("decode.beam", "N", "The beam's width; 1 decodes greedily."),
    "arpa": _Shorthand("decode.arpa", "FILE", "An ARPA language model, in place of the training text's n-grams."),
}
CORPUS = ("format", "tier", "encoding", "channel", "transcript_suffix", "speaker_from_name")


class WriterName(click.ParamType):
    """A choice among the writers, whose table is not imported until the option is used or described."""

    name = "writer"

    def _choice(self) -> click.Choice[str]:
        from segtrain.alignments.writers import ON_REQUEST

        return click.Choice(list(ON_REQUEST), case_sensitive=False)

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str | None:
        return self._choice().get_metavar(param, ctx)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return self._choice().convert(value, param, ctx)


output = functools.partial(click.option, "-o", "--output", type=PATH, required=True)
model = click.option("--model", type=PATH, required=True, metavar="RUN", help="The folder that train wrote.")
device = click.option("--device", metavar="D", help="cpu, cuda, cuda:1 or mps. CUDA is used where it helps.")
_strict = click.option(
    "--strict", is_flag=True, help="Fail if any input is skipped, or a guess may have dropped speech."
)
overwrite = click.option("--overwrite", is_flag=True, help="Replace the run that is there.")
init = click.option("--init", type=PATH, metavar="RUN", help="Adapt this run's model, new letters included.")
also = click.option("--also", type=WriterName(), multiple=True, help="A further output, as from export. Repeatable.")
moved_corpus = click.option("--corpus", type=PATH, help="Where an alignment's recordings are now, if they have moved.")

_config = click.option("-c", "--config", metavar="SETTINGS", help=f"A YAML file, or a preset: {one_of(PRESETS)}.")
_overrides = click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Override one setting.")


def settings(*shorthands: str) -> Callable[[Command], Command]:
    """Adds -c, --set and the named shorthands, and hands them to the command as `choices`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_choices(config: str | None, overrides: tuple[str, ...], **arguments: Any) -> None:
            from segtrain.tasks.user_settings import Choices

            options = {}
            for name in shorthands:
                shorthand = _SHORTHANDS[name]
                value = arguments.pop(name)
                if value or (name in ("pretrained", "language") and value is not None):  # An empty name is refused.
                    options[shorthand.key] = list(value) if shorthand.repeatable else value
            command(choices=Choices.of(config, overrides, options), **arguments)

        for name in reversed(shorthands):  # The help lists the option that was added last first.
            shorthand = _SHORTHANDS[name]
            flag = "--" + name.replace("_", "-")
            kind: dict[str, Any] = {"metavar": shorthand.metavar} if shorthand.metavar else {"is_flag": True}
            click.option(flag, help=shorthand.help, multiple=shorthand.repeatable, **kind)(with_choices)
        return _config(_overrides(with_choices))

    return decorate


def common(*shorthands: str) -> Callable[[Command], Command]:
    """Adds the options of `settings`, then --device and --strict, and hands them to the command as `common`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_common(choices: "Choices", device: str | None, strict: bool, **arguments: Any) -> None:
            command(common=Common(choices, device, strict), **arguments)

        return settings(*shorthands)(device(_strict(with_common)))

    return decorate
