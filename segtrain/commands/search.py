"""The `search` command. It keeps the audio's frames as a dataset, and scans them a window at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from segtrain.acoustic.pretrained.projection import MOST_COLUMNS, Projection, most_columns
from segtrain.aligner import ALIGNER
from segtrain.aligner.model import AlignerModel
from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import counted, first_few
from segtrain.base.parallel.process_group import ProcessGroup, rank_zero_folder
from segtrain.base.parallel.sharing import shared_map
from segtrain.base.parallel.threads import cores_for
from segtrain.base.progress import Progress
from segtrain.base.records import Hit, Skipped, Utterance
from segtrain.base.settings import FeatureSettings, Settings
from segtrain.base.storage.folder import require_none_skipped
from segtrain.commands.prep import build_dataset
from segtrain.corpus.dataset import StoredDataset, is_dataset
from segtrain.corpus.layouts import layout_of
from segtrain.corpus.preparation.builder import building_dataset
from segtrain.corpus.preparation.encoder_layers import EncodingPlan
from segtrain.review.reports.hits_page import hits_page
from segtrain.search import hits as stored
from segtrain.search import spelling
from segtrain.search.clips import example_finder, read_examples
from segtrain.search.decisions import DECISIONS
from segtrain.search.matches import Finder, Matches, SearchFrames, best_matches, hit_of, matches_in
from segtrain.search.sources import record_of
from segtrain.segmenter import DISCOVERY
from segtrain.tasks import settings_by_command
from segtrain.tasks.audio_frames import frame_analysis
from segtrain.tasks.loading import (
    apply_choices,
    open_model,
    put_on_device,
    require_encoder,
    require_layer,
    require_same_frames,
    require_task,
    settle_readings,
)
from segtrain.tasks.projection import fit_projection, layer_for
from segtrain.tasks.user_settings import Choices
from segtrain.text.word_lists import read_queries

_MOST_SKIPPED_NAMED = 5


@dataclass(frozen=True)
class Request:
    """What to search for, which is either words or spoken examples, and the most hits for each query."""

    words: Sequence[str]
    word_file: Path | None
    examples: Sequence[Path]
    top: int


@dataclass
class Found:
    queries: list[str]
    hits: list[Hit]
    seconds: float
    skipped: list[Skipped]
    """The queries that could not be used, and then the recordings."""
    frames: Path


def search(
    audio: Path,
    run: Path | None,
    output: Path,
    request: Request,
    choices: Choices,
    group: ProcessGroup,
    progress: Progress,
    device: str | None = None,
    strict: bool = False,
) -> Found | None:
    """Writes the best hits to `output`, and returns them on rank 0.

    Without a `run`, it takes the built-in model. A search by example does without one if the frames do not suit it.
    """
    aligner = None
    without_model = None if run or not request.examples else _settings_without_model(audio, choices)
    if without_model and without_model.features != FeatureSettings():
        from segtrain.base.devices import choose_device  # It imports torch.

        settings, chosen_device = without_model, str(choose_device(device, group, progress.warn))
    else:
        aligner = require_task(open_model(run), ALIGNER, run, "search")
        apply_choices(aligner, run, choices)
        put_on_device(aligner, device, group, progress.warn)
        settings, chosen_device = aligner.settings, aligner.device
    choices.name_unused(settings, settings_by_command.USED_BY_SEARCH, "search", progress)

    # The queries come first, so that a wrong one is refused before hours of audio are read.
    if aligner and not request.examples:
        queries, skipped_queries = _usable_words(aligner, request, choices, progress)
    else:
        clips, skipped_queries = read_examples(request.examples, progress)
        queries = list(dict.fromkeys(clip.query for clip in clips))
    _require_some(queries, skipped_queries, request.top)

    with rank_zero_folder(output, group) as folder:
        if folder:
            stored.claim(folder)
        decided = stored.decided_sources(output)
        projection = aligner.projection if aligner else None
        plan = EncodingPlan(device, () if projection else (ALIGNER.encoder_depth,), adapted=projection)
        dataset = _dataset_of(audio, output / stored.FRAMES, settings, plan, group, progress, strict)
        decided = stored.at_present_places(decided, dataset, output)
        encoder_name = settings.features.pretrained
        if aligner:
            require_same_frames(aligner, run, dataset)
        elif encoder_name:
            projection = _fitted_projection(dataset, settings, encoder_name)
        frames = SearchFrames(dataset, projection)

        finder: Finder
        if aligner and not request.examples:
            finder = spelling.SpellingFinder(aligner, queries)
        else:
            threads = cores_for(group)
            analyse = frame_analysis(frames.front_end, projection, encoder_name, chosen_device, progress, threads)
            finder = example_finder(clips, queries, frames, aligner, analyse, group, progress)
        skipped_audio = dataset.manifest.skipped
        skipped = skipped_queries + skipped_audio
        if strict and (output / stored.HITS).exists():
            require_none_skipped(skipped, output)
        located = list(_best_hits(finder, queries, frames, request.top, group, progress))
        if folder is None:
            return None
        page = hits_page(output, queries, located, skipped_queries, skipped_audio, by_example=bool(request.examples))
        stored.write_hits(folder, located, decided, skipped, page)
    if decided:
        progress.note(f"Your decisions stay, also on hits that were not found again: {output / DECISIONS}")
    for item in skipped[:_MOST_SKIPPED_NAMED]:
        progress.warn(f"skipped {item.reason}")
    return Found(queries, [one.hit for one in located], dataset.manifest.summary.seconds, skipped, dataset.path)


def _settings_without_model(audio: Path, choices: Choices) -> Settings:
    return choices.resolve(StoredDataset(audio).settings, ["features"]) if is_dataset(audio) else choices.resolve()


def _usable_words(
    aligner: AlignerModel, request: Request, choices: Choices, progress: Progress
) -> tuple[list[str], list[Skipped]]:
    """Sorts the typed words into queries and skipped ones. Words that differ only in case or punctuation are one."""
    encoding = aligner.settings.corpus.encoding
    typed = [*request.words, *(read_queries(request.word_file, encoding) if request.word_file else ())]
    settle_readings(aligner, [Utterance(query, "", audio=Path(), text=query) for query in typed], choices, progress)
    by_key: dict[tuple[str, ...], str] = {}
    skipped = []
    for query in (" ".join(query.split()) for query in typed):
        if problem := spelling.problem_with(aligner, query):
            skipped.append(Skipped(query, f"the query {query[: limits.QUERY_UNITS]!r}: {problem}"))
        else:
            by_key.setdefault(tuple(map(aligner.pronouncer.key, query.split())), query)
    queries = list(by_key.values())
    if repeat_count := len(typed) - len(queries) - len(skipped):
        progress.note(f"Repeated queries, which are searched for once: {repeat_count}")
    unknown = {query: spelling.unknown_units(aligner, query) for query in queries}
    if partly_known := [f"{query} ({' '.join(units)})" for query, units in unknown.items() if units]:
        progress.warn(f"letters that the model lacks match any sound, and lower the score: {first_few(partly_known)}")
    return queries, skipped


def _require_some(queries: Sequence[str], skipped: Sequence[Skipped], top: int) -> None:
    if not queries:
        others = f" (the first of {len(skipped)} queries, none of which can be used)" if len(skipped) > 1 else ""
        raise SegtrainError(skipped[0].reason + others)
    if len(queries) * top > limits.HITS:
        cause = f"{len(queries):,} queries with --top {top} pass the limit of {limits.HITS:,} hits"
        raise SegtrainError(f"{cause}; lower --top, or search in several goes")


def _best_hits(
    finder: Finder, queries: Sequence[str], frames: SearchFrames, top: int, group: ProcessGroup, progress: Progress
) -> Iterator[stored.LocatedHit]:
    clock = frames.front_end.clock

    def scan(number: int) -> Matches:
        utterance, window = frames.windows[number]
        return matches_in(finder, frames.heard(utterance, window), utterance, window)

    by_window = shared_map(scan, len(frames.windows), group, progress, "Searching")
    best = list(best_matches(by_window, finder, top))
    records = {number: record_of(frames.dataset, number) for number in {match.utterance for match in best}}
    for match in best:
        utterance, sound = records[match.utterance]
        hit = hit_of(match, queries[match.query], utterance.recording, utterance.start, sound.seconds, clock)
        yield stored.LocatedHit(hit, utterance, sound)


def _dataset_of(
    audio: Path,
    kept_in: Path,
    settings: Settings,
    plan: EncodingPlan,
    group: ProcessGroup,
    progress: Progress,
    strict: bool,
) -> StoredDataset:
    """Opens `audio` if it is a dataset, and otherwise extracts its frames into one."""
    if is_dataset(audio):
        dataset = StoredDataset(audio)
        dataset.verify()
        progress.note(f"Read {audio}: the frames of {dataset.manifest.corpus}")
        return dataset
    corpus = settings.corpus
    if corpus.format == "auto" and not corpus.tiers and layout_of(audio, corpus) == "folder":
        corpus = corpus.model_copy(update={"format": "audio"})  # Transcripts must not limit what is searched.
    of_frames = Settings(task=DISCOVERY.name, corpus=corpus, features=settings.features)
    with building_dataset(kept_in, of_frames, plan, group, progress) as builder:
        builder.publish(build_dataset(builder, audio, progress, cut=False, strict=strict))
    if builder.reused:
        progress.note(f"  frames reused: {counted(builder.reused, 'utterance')}")
    return StoredDataset(kept_in)


def _fitted_projection(dataset: StoredDataset, settings: Settings, encoder_name: str) -> Projection:
    """Fits the projection of a pretrained encoder's layer that an aligner would bring, for a search without one."""
    require_encoder(encoder_name, dataset)
    layer = layer_for(settings.model_copy(update={"task": ALIGNER.name}), dataset)
    require_layer(layer, dataset)
    return fit_projection(dataset, layer, min(MOST_COLUMNS, most_columns(dataset.layers.encoder)))
