"""Makes a dataset from a corpus, with the settings that the dataset inherits."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from segtrain.alignments import layout
from segtrain.alignments.additions import Additions
from segtrain.alignments.reader import alignment_behind
from segtrain.alignments.word_times import AlignmentTimes, read_times
from segtrain.base.alignment import DRAFT
from segtrain.base.errors import SegtrainError, SettingsError
from segtrain.base.formatting import counted, first_few
from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.base.progress import Progress
from segtrain.base.read_report import tell_how_read
from segtrain.base.settings import DEFAULTS, Settings, keys_among
from segtrain.base.settings_files import Entries, file_entries, saved_entries, validated
from segtrain.base.storage.folder import SETTINGS, finish_interrupted, require_none_skipped
from segtrain.corpus import dataset
from segtrain.corpus.dataset import DatasetManifest
from segtrain.corpus.layouts import nothing_usable, read_corpus
from segtrain.corpus.preparation.builder import DatasetBuilder, building_dataset, earlier_manifest, is_another_corpus
from segtrain.corpus.preparation.encoder_layers import EncodingPlan
from segtrain.tasks.compatibility import DATASET_SECTIONS, ENCODER_KEYS, idle_keys
from segtrain.tasks.registry import encoder_depths, task_of
from segtrain.tasks.user_settings import Choices
from segtrain.training import runs

_SECTIONS = ("task", *DATASET_SECTIONS)


@dataclass(frozen=True)
class Adding:
    """What the user has asked for with `--add` and `--forget-added`."""

    folders: Sequence[Path] = ()
    forgets_earlier: bool = False

    def read(self, dataset_path: Path, corpus: Path, settings: Settings, progress: Progress) -> Additions | None:
        """Reads these folders, and those that were added to the dataset which is there."""
        named = {folder.resolve(): folder for folder in self.folders}
        earlier = None if self.forgets_earlier else earlier_manifest(dataset_path)
        inherited = []
        if earlier and not is_another_corpus(Path(earlier.corpus), corpus):
            inherited = [Path(added.path) for added in earlier.added if Path(added.path) not in named]
        for folder in inherited:
            if not folder.exists():
                remedy = "put it back, or give --forget-added, and --add for each folder that is still wanted"
                raise SegtrainError(f"{folder}: it was added to {dataset_path}, and is no longer there; {remedy}")
        if inherited:
            names = first_few(list(map(str, inherited)))
            progress.note(f"Added folders inherited from {dataset_path}: {names}; --forget-added leaves them out")
        folders = [*inherited, *named.values()]
        return Additions(folders, corpus, settings.corpus, progress) if folders else None


@dataclass
class Prepared:
    manifest: DatasetManifest
    reused: int
    """The utterances whose frames were up to date."""


def prep(
    corpus: Path,
    output: Path,
    choices: Choices,
    group: ProcessGroup,
    progress: Progress,
    times: Path | None = None,
    strict: bool = False,
    device: str | None = None,
    adding: Adding | None = None,
) -> Prepared | None:
    """Makes or updates the dataset at `output`. Returns None on every rank but 0.

    Settings are inherited from the dataset that is there, or else from the run that gave the `times`.
    """
    of_run = _settings_of_run_behind(times) if times else {}
    of_dataset = settings_of_dataset(output, corpus, _SECTIONS)
    settings = inherit(choices, of_run | of_dataset, progress)
    choices.name_unused(settings, keys_among(*_SECTIONS) - idle_keys(settings), "prep", progress)
    if device and not settings.features.pretrained:
        progress.warn("prep uses --device only for a pretrained encoder")
    additions = (adding or Adding()).read(output, corpus, settings, progress)
    with building_dataset(output, settings, EncodingPlan(device, encoder_depths()), group, progress) as builder:
        manifest = build_dataset(builder, corpus, progress, times, strict=strict, additions=additions)
        if strict and builder.replaces_dataset:
            require_none_skipped(manifest.skipped + manifest.uncut, output)
        builder.publish(manifest)
    return Prepared(manifest, builder.reused) if group.is_rank_zero else None


def build_dataset(
    builder: DatasetBuilder,
    corpus_path: Path,
    progress: Progress,
    times_path: Path | None = None,
    cut: bool = True,
    strict: bool = False,
    additions: Additions | None = None,
) -> DatasetManifest:
    """Reads a corpus and its word times, and hands them to the builder. Without `cut`, word times are left out."""
    settings = builder.settings.corpus
    needs_text = task_of(builder.settings).needs_text
    times = read_times(times_path, settings, progress) if times_path else None
    if times:
        builder.warn_once(times.unreadable)
    corpus = read_corpus(corpus_path, settings, times, need_text=needs_text, may_be_empty=additions is not None)
    if not builder.has_built:
        tell_how_read(corpus.path, corpus, strict, progress)
    has_times = settings.one_word or any(utterance.words for utterance in corpus.utterances)
    added = []
    if additions:
        joined = additions.join(corpus, times)
        corpus, added = joined.corpus, joined.folders
        has_times = has_times or (joined.has_only_added and any(one.words for one in corpus.utterances))
        builder.warn_once(joined.warnings)
        if not builder.has_built:
            additions.tell(joined, progress)
        if not corpus.utterances and any(folder.unchecked and not folder.unusable for folder in added):
            remedy = "check or correct some lines with segtrain review first"
            raise SegtrainError(f"{corpus_path}: it has no transcripts, and nothing is there to add; {remedy}")
        if not corpus.utterances and corpus.skipped:
            raise nothing_usable(corpus_path, corpus.skipped)
        if not corpus.utterances:
            raise SegtrainError(f"{corpus_path}: you have emptied all of its utterances; leave out --add")
    if times and times_path and not has_times:
        raise times.mismatch(times_path, corpus.utterances[0])
    if times and (foreign := times.not_among(utterance.recording for utterance in corpus.utterances)):
        progress.note(f"  times not used, as the corpus has no such recording: {first_few(foreign)}")

    aligned = times if isinstance(times, AlignmentTimes) else None
    manifest = builder.build(corpus, needs_text, cut and has_times, aligned)
    if times and manifest.uncut and not manifest.statistics:
        raise SegtrainError(f"{times_path}: none of its times can be used, as for {manifest.uncut[0].reason}")
    manifest.added = added
    manifest.unchecked_drafts = corpus.unchecked_drafts
    warn_of_unchecked_drafts(manifest, progress)
    return manifest


def warn_of_unchecked_drafts(manifest: DatasetManifest, progress: Progress) -> None:
    if manifest.unchecked_drafts:
        cause = f"the text of {counted(manifest.unchecked_drafts, 'utterance')} is {DRAFT}"
        remedy = "to learn only from what was checked, give the draft to prep with --add in place of --times"
        progress.warn(f"{cause}, so a model that is trained on this dataset learns its errors; {remedy}")


def settings_of_dataset(path: Path, corpus: Path, sections: Collection[str]) -> Entries:
    """The settings of the dataset at `path`, if any. How its corpus was read says nothing about another corpus."""
    finish_interrupted(path)
    if not (path / dataset.MANIFEST).is_file():
        return {}
    if manifest := earlier_manifest(path):
        if is_another_corpus(Path(manifest.corpus), corpus):
            sections = [section for section in sections if section not in ("task", "corpus")]
        return saved_entries(manifest.settings, sections, path)
    with suppress(SettingsError):  # The manifest is damaged, and the dataset is about to be repaired.
        return saved_entries(validated(file_entries(path / SETTINGS)), sections, path)
    return {}


def _settings_of_run_behind(times: Path) -> Entries:
    """The dataset settings of the run whose own alignment these times are, if there is such a run."""
    alignment = alignment_behind(times)
    if alignment is None or alignment.absolute().name != layout.WITHIN_RUN:
        return {}
    run = alignment.absolute().parent
    record = runs.read_record(run)
    return saved_entries(record.settings, DATASET_SECTIONS, run) if record else {}


def inherit(choices: Choices, inherited: Entries, progress: Progress) -> Settings:
    """Resolves the user's choices over the inherited settings, and lists those that are not defaults."""
    chosen, earlier = (entries.get("features.pretrained") for entries in (choices.entries, inherited))
    if chosen and earlier and chosen.value != earlier.value:  # The layer that suited the earlier encoder does not hold.
        inherited = {key: entry for key, entry in inherited.items() if key not in ENCODER_KEYS}
    told = keys_among(*_SECTIONS).difference(choices.entries)
    by_folder: dict[str, list[str]] = {}
    for key, (value, folder) in inherited.items():
        if key in told and value != DEFAULTS[key]:
            by_folder.setdefault(folder, []).append(f"{key}={_as_typed(value)}")
    for folder, settings in by_folder.items():
        progress.note(f"Settings inherited from {folder}: {', '.join(settings)}")
    return choices.resolve_over(inherited)


def _as_typed(value: object) -> str:
    if isinstance(value, list):
        return f"[{','.join(value)}]"
    if isinstance(value, bool):
        return str(value).lower()
    return "null" if value is None else str(value)
