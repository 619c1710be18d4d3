"""The settings that a dataset takes over: from the dataset that it replaces, or from the run that timed its words."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from segtrain.alignments import layout
from segtrain.alignments.reader import alignment_behind
from segtrain.base.errors import SettingsError
from segtrain.base.progress import Progress
from segtrain.base.settings import DEFAULTS, Settings, keys_among
from segtrain.base.settings_files import Entries, file_entries, saved_entries, validated
from segtrain.base.storage.folder import SETTINGS, finish_interrupted
from segtrain.corpus import dataset
from segtrain.corpus.preparation.builder import earlier_manifest, is_another_corpus
from segtrain.tasks.compatibility import DATASET_SECTIONS, ENCODER_KEYS
from segtrain.tasks.user_settings import Choices
from segtrain.training import runs

_ABOUT_THE_CORPUS = ("task", "corpus")


def of_dataset(path: Path, corpus: Path, sections: Collection[str]) -> Entries:
    """The settings of the dataset at `path`, if any. How its corpus was read says nothing about another corpus."""
    finish_interrupted(path)
    if not (path / dataset.MANIFEST).is_file():
        return {}
    if manifest := earlier_manifest(path):
        if is_another_corpus(Path(manifest.corpus), corpus):
            sections = [section for section in sections if section not in _ABOUT_THE_CORPUS]
        return saved_entries(manifest.settings, sections, path)
    with suppress(SettingsError):  # The manifest is damaged, and the dataset is about to be repaired.
        return saved_entries(validated(file_entries(path / SETTINGS)), sections, path)
    return {}


def of_run_behind(times: Path) -> Entries:
    """The dataset settings of the run whose own alignment these times are, if there is such a run."""
    alignment = alignment_behind(times)
    if alignment is None or alignment.absolute().name != layout.WITHIN_RUN:
        return {}
    run = alignment.absolute().parent
    record = runs.read_record(run)
    return saved_entries(record.settings, DATASET_SECTIONS, run) if record else {}


def inherit(choices: Choices, inherited: Entries, progress: Progress) -> Settings:
    """Resolves the user's choices over the inherited settings, and tells the user which were taken over."""
    if _names_another_encoder(choices, inherited):
        inherited = {key: entry for key, entry in inherited.items() if key not in ENCODER_KEYS}
    _tell({key: entry for key, entry in inherited.items() if key not in choices.entries}, progress)
    return choices.resolve_over(inherited)


def _names_another_encoder(choices: Choices, inherited: Entries) -> bool:
    """Whether the user changes the encoder, so that the layer that suited the earlier one does not hold."""
    chosen, earlier = (entries.get("features.pretrained") for entries in (choices.entries, inherited))
    return bool(chosen and earlier and chosen.value != earlier.value)


def _tell(inherited: Entries, progress: Progress) -> None:
    """Lists the inherited settings that shape the dataset and are not the defaults, as --set takes them."""
    told = keys_among("task", *DATASET_SECTIONS)
    by_folder: dict[str, list[str]] = {}
    for key, (value, folder) in inherited.items():
        if key in told and value != DEFAULTS[key]:
            by_folder.setdefault(folder, []).append(f"{key}={_as_typed(value)}")
    for folder, settings in by_folder.items():
        progress.note(f"Settings inherited from {folder}: {', '.join(settings)}")


def _as_typed(value: object) -> str:
    if isinstance(value, list):
        return f"[{','.join(value)}]"
    if isinstance(value, bool):
        return str(value).lower()
    return "null" if value is None else str(value)
