"""Drafts by a Whisper model, from the hub or from a folder."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from segtrain.acoustic.pretrained import files
from segtrain.aligner import ALIGNER
from segtrain.alignments.update import Result
from segtrain.base import memory
from segtrain.base.devices import choose_device
from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import duration, first_few
from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.base.parallel.threads import Workers
from segtrain.base.progress import Progress
from segtrain.base.records import Skipped, Utterance
from segtrain.base.settings import keys_among
from segtrain.commands.transcribe.utterances import recording_of
from segtrain.tasks.loading import apply_choices, open_model, require_task
from segtrain.tasks.user_settings import Choices
from segtrain.whisper import languages
from segtrain.whisper.drafting import Draft, Drafter
from segtrain.whisper.lines import lines_of, nearest_line
from segtrain.whisper.writing import WritingCache

_BEAM = "decode.beam"
_USED = keys_among("corpus", "text", _BEAM, "aligner.landmarks") - {"corpus.one_word"}
_NAMED_SECONDS = 2
_SIZES = ("tiny", "base", "small", "medium", "large", "turbo", "whisper")


def names_whisper(model: Path) -> bool:
    """Whether `--model` is a folder that transformers saved, or a name on the hub and no mistyped run."""
    if model.exists():
        return (model / files.CONFIG).is_file()
    if len(model.parts) == 1 and model.name.lower().startswith(_SIZES):
        cause = "there is no such folder"
        raise SegtrainError(f"{model}: {cause}; give a Whisper model by its whole name, as in openai/whisper-base")
    is_hub_name = len(model.parts) == 2 and not model.is_absolute()
    return is_hub_name and ("whisper" in model.name.lower() or not model.parent.exists())


class WhisperTranscriber:
    def __init__(
        self,
        model: Path,
        language: str | None,
        output: Path,
        choices: Choices,
        device: str | None,
        group: ProcessGroup,
        progress: Progress,
    ) -> None:
        self._device = choose_device(device, group, progress.warn)
        self._aligner = require_task(open_model(None), ALIGNER, None)
        for_aligner = Choices({key: entry for key, entry in choices.entries.items() if key in _USED})
        apply_choices(self._aligner, None, for_aligner)
        settings = self._aligner.settings
        if unused := [key for key in choices.entries if key not in _USED]:
            progress.warn(f"Whisper does not use {', '.join(unused)}")
        self.settings = settings.corpus
        self._name = str(model.resolve()) if model.exists() else model.as_posix()
        self._language = language or settings.text.language or ""
        self._beams = settings.decode.beam if _BEAM in choices.entries else 1
        self._output = output
        self._group = group
        self._progress = progress

    def transcribe(self, utterances: Sequence[Utterance]) -> list[Result]:
        group, progress = self._group, self._progress
        located = files.locate(self._name, progress, to_transcribe=True)

        from segtrain.whisper.model import Whisper  # It imports transformers, which `locate` has found.

        own = [replace(one, language=one.language or self._language) for one in group.own_share(utterances)]
        cache = WritingCache(self._output, group.rank, f"{located.spec.checksum} {self._beams}")
        try:
            whisper = Whisper(located, self._device, self._beams)
            if self._language:
                languages.code_of(self._language, whisper.languages)
            with Workers(group) as workers:
                drafts = Drafter(whisper, self._aligner, ALIGNER.parameters, cache, workers, progress).draft(own)
        except RuntimeError as error:
            if not memory.is_out_of_memory(error):
                raise
            remedy = "choose a smaller model or a lower --beam, or close other programs"
            raise SegtrainError(f"{self._name}: {self._device} ran out of memory; {remedy}") from error
        heard = [draft for draft in drafts if isinstance(draft, Draft)]
        self._tell_how_heard(heard)
        self._warn_of_losses(heard)
        by_rank = group.all_gather([draft if isinstance(draft, Skipped) else _result_of(draft) for draft in drafts])
        return [by_rank[number % group.world_size][number // group.world_size] for number in range(len(utterances))]

    def _tell_how_heard(self, drafts: Sequence[Draft]) -> None:
        seconds: Counter[str] = Counter()
        for draft in (draft for draft in drafts if not draft.utterance.language):
            seconds.update(draft.seconds_by_language)
        if seconds:
            heard = [f"{tag} ({duration(own)})" for tag, own in seconds.most_common()]
            self._progress.note(f"Language detected: {first_few(heard)}; if that is wrong, give --language")
        if apart := [draft.utterance.id for draft in drafts if len(draft.by_channel) > 1]:
            self._progress.note(f"Channels taken for speakers: {first_few(apart)}")

    def _warn_of_losses(self, drafts: Sequence[Draft]) -> None:
        unlike, mostly_invented, missed = [], [], []
        for draft in drafts:
            name = draft.utterance.id
            chunks = [chunk for own in draft.by_channel.values() for chunk in own]
            if 2 * draft.seconds_unlike.total() > draft.seconds_by_language.total():
                unlike.append(f"{name} ({draft.seconds_unlike.most_common(1)[0][0]})")
            if sum(len(chunk.invented) - len(chunk.tokens) for chunk in chunks) > 0:
                mostly_invented.append(name)
            stretches = (one for chunk in chunks for one in chunk.missed if one.end - one.start >= _NAMED_SECONDS)
            missed += [f"{name} from {start:.1f} to {end:.1f} s" for start, end in stretches]
        if unlike:
            cause = f"these sound like another language than they were written in: {first_few(unlike)}"
            self._progress.warn(f"{cause}; if so, give it with --language")
        if mostly_invented:
            cause = f"most of what Whisper wrote for {first_few(mostly_invented)} is left out"
            self._progress.warn(f"{cause}; it may be music, very unclear speech or another language")
        if missed:
            self._progress.warn(f"what seems to be speech has no text in {first_few(missed)}")


def _result_of(draft: Draft) -> Result:
    """Each invented word is listed with its speaker's nearest line, or else with the first of any."""
    lines = {channel: lines_of(chunks) for channel, chunks in draft.by_channel.items()}
    strays = []
    for channel, own in lines.items():
        for word in (word for chunk in draft.by_channel[channel] for word in chunk.invented):
            if own:
                number = nearest_line(own, word.start)
                own[number] = replace(own[number], invented=(*own[number].invented, word))
            else:
                strays.append(word)
    recording = recording_of(lines, draft.utterance, draft.sound)
    first, *others = recording.utterances
    return replace(recording, utterances=[replace(first, invented=(*first.invented, *strays)), *others])
