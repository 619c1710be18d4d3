"""The options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)
Command = Callable[..., Any]

_SHORTHANDS = {
    "format": (
        "corpus.format",
        "LAYOUT",
        "folder, kaldi, librispeech, timit, ljspeech, table or nemo; usually recognised.",
    ),
    "tier": ("corpus.tiers", "NAME", "The TextGrid or ELAN tier to read. Repeat it for several speakers."),
    "encoding": ("corpus.encoding", "NAME", "The code page of text files that are not Unicode, such as cp1252."),
    "channel": ("corpus.channel", "N", "Use this audio channel, from 1, in place of the mix of all."),
    "lexicon": ("text.lexicon", "FILE", "Pronunciations in CMUdict or MFA format; gives a phone tier."),
    "corrected": ("aligner.corrected", "PATH", "Word times that you corrected (CTM or TextGrids), to train on."),
    "beam": ("decode.beam", "N", "The beam's width; 1 decodes greedily."),
    "arpa": ("decode.arpa", "FILE", "An ARPA language model, in place of the training text's n-grams."),
}
CORPUS = ("format", "tier", "encoding", "channel")


def output(metavar: str, what: str) -> Callable[[Command], Command]:
    return click.option("-o", "--output", type=PATH, required=True, metavar=metavar, help=what)


model = click.option("--model", type=PATH, required=True, metavar="RUN", help="The folder that train wrote.")
device = click.option("--device", metavar="D", help="cpu, cuda, cuda:1 or mps. CUDA is used where present.")
strict = click.option("--strict", is_flag=True, help="Fail if any input is skipped.")
overwrite = click.option("--overwrite", is_flag=True, help="Replace the run that is there.")
init = click.option("--init", type=PATH, metavar="RUN", help="Adapt this run's model, new letters included.")


def settings(*shorthands: str) -> Callable[[Command], Command]:
    """Adds -c, --set and the named shorthands, and hands them to the command as `choices`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_choices(config: str | None, overrides: tuple[str, ...], **arguments: Any) -> None:
            from segtrain.storage.settings import Choices

            given = {_SHORTHANDS[name][0]: arguments.pop(name) for name in shorthands}
            options = {key: list(value) if isinstance(value, tuple) else value for key, value in given.items() if value}
            command(choices=Choices.of(config, overrides, options), **arguments)

        for name in reversed(shorthands):
            _, metavar, what = _SHORTHANDS[name]
            click.option(f"--{name}", metavar=metavar, help=what, multiple=name == "tier")(with_choices)
        click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Override one setting.")(
            with_choices
        )
        presets = "A YAML file, or a preset: aligner, recognizer or words."
        return click.option("-c", "--config", metavar="SETTINGS", help=presets)(with_choices)

    return decorate
