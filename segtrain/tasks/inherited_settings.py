"""The settings that a dataset takes over: from the dataset that it replaces, or from the run that timed its words."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from segtrain.alignments import layout
from segtrain.alignments.reader import alignment_behind
from segtrain.base.errors import SettingsError
from segtrain.base.progress import Progress
from segtrain.base.settings import Settings, section_of
from segtrain.base.settings_files import Entries, Entry, file_entries, validated
from segtrain.base.storage.folder import SETTINGS, finish_interrupted
from segtrain.base.storage.manifests import from_fields
from segtrain.corpus import dataset
from segtrain.corpus.preparation.builder import earlier_fields, is_another_corpus
from segtrain.tasks.compatibility import DATASET_SECTIONS, ENCODER_KEYS
from segtrain.tasks.user_settings import Choices
from segtrain.training import runs

_ABOUT_THE_CORPUS = ("task", "corpus")
_TOLD = ("task", *DATASET_SECTIONS)


class Saved(NamedTuple):
    """The settings in a dataset's or a run's folder."""

    folder: Path
    settings: Settings
    sections: Collection[str]
    """Those that are inherited."""

    def entries(self) -> Entries:
        values = self.settings.flat()
        return {key: Entry(values[key], str(self.folder)) for key in values if section_of(key) in self.sections}


def of_dataset(path: Path, corpus: Path, sections: Collection[str]) -> Saved | None:
    """Of the dataset that is there. How its corpus was read says nothing about another corpus."""
    finish_interrupted(path)
    if not (path / dataset.MANIFEST).is_file():
        return None
    if fields := earlier_fields(path / dataset.MANIFEST):
        if is_another_corpus(Path(fields["corpus"]), corpus):
            sections = [section for section in sections if section not in _ABOUT_THE_CORPUS]
        return Saved(path, from_fields(Settings, fields["settings"]), sections)
    with suppress(SettingsError):  # The manifest is damaged, and the dataset is about to be repaired.
        return Saved(path, validated(file_entries(path / SETTINGS)), sections)
    return None


def of_run_behind(times: Path) -> Saved | None:
    """Of the run whose own alignment these times are."""
    alignment = alignment_behind(times)
    if alignment is None or alignment.absolute().name != layout.WITHIN_RUN:
        return None
    run = alignment.absolute().parent
    record = runs.read_record(run)
    return Saved(run, record.settings, DATASET_SECTIONS) if record else None


def inherit(choices: Choices, sources: Sequence[Saved | None], progress: Progress) -> Settings:
    """A later source outranks an earlier one, and the user's choices outrank all. It tells what it has taken."""
    inherited: Entries = {}
    for source in filter(None, sources):
        inherited |= source.entries()
    if _names_another_encoder(choices, inherited):
        inherited = {key: entry for key, entry in inherited.items() if key not in ENCODER_KEYS}
    _tell({key: entry for key, entry in inherited.items() if key not in choices.entries}, progress)
    return choices.resolve_over(inherited)


def _names_another_encoder(choices: Choices, inherited: Entries) -> bool:
    """Then the layer that suited the earlier one does not hold."""
    chosen, earlier = (entries.get("features.pretrained") for entries in (choices.entries, inherited))
    return bool(chosen and earlier and chosen.value != earlier.value)


def _tell(inherited: Entries, progress: Progress) -> None:
    """Those that shape the dataset and are not the defaults, as --set takes them."""
    defaults = Settings().flat()
    by_folder: dict[str, list[str]] = {}
    for key, (value, folder) in inherited.items():
        if section_of(key) in _TOLD and value != defaults[key]:
            by_folder.setdefault(folder, []).append(f"{key}={_as_typed(value)}")
    for folder, settings in by_folder.items():
        progress.note(f"Settings inherited from {folder}: {', '.join(settings)}")


def _as_typed(value: object) -> str:
    if isinstance(value, list):
        return f"[{','.join(value)}]"
    if isinstance(value, bool):
        return str(value).lower()
    return "null" if value is None else str(value)
