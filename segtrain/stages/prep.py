"""From a corpus to a dataset: frames, and word segments where there are times."""

import hashlib
import json
import unicodedata
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from segtrain.base import limits
from segtrain.base.errors import DamagedError
from segtrain.base.progress import Progress
from segtrain.base.records import Skipped, Sound, Utterance
from segtrain.base.settings import Settings
from segtrain.core.team import Team
from segtrain.core.text import UNKNOWN, Speller
from segtrain.stages.cutting import Cutter
from segtrain.stages.extraction import Shard, extract, plan_shards, read_receipt
from segtrain.stages.outputs import REPORT, SETTINGS, SKIPPED, leaders_folder, save_skipped
from segtrain.storage import dataset
from segtrain.storage.corpora import Corpus, nothing_usable, read_corpus
from segtrain.storage.files import parse_manifest
from segtrain.storage.folder import OutputFolder
from segtrain.storage.settings import to_yaml
from segtrain.storage.store import Store
from segtrain.storage.times import read_times

STATISTICS = "statistics.json"
_RARE = 5
_NAMED_WARNINGS = 10


def prep(
    corpus_path: Path,
    output: Path,
    settings: Settings,
    team: Team,
    progress: Progress,
    times: Path | None = None,
    cut: bool = True,
) -> dict[str, Any] | None:
    """Returns the dataset's manifest, on the leading rank."""
    word_times = read_times(times, settings.corpus) if times else None
    for problem in word_times.unreadable[:_NAMED_WARNINGS] if word_times else ():
        progress.warn(problem)
    corpus = read_corpus(corpus_path, settings.corpus, word_times)
    if times and word_times and not any(utterance.words for utterance in corpus.utterances):
        raise word_times.mismatch(times, corpus.utterances[0])
    with leaders_folder(output, team, [dataset.MANIFEST, SETTINGS, SKIPPED, STATISTICS]) as folder:
        had_segments = _has_segments(output / dataset.MANIFEST)
        # Machines may see different change times on a shared disk, so the leader's keys hold for all.
        store, shards = Store(output), list(plan_shards(corpus.utterances, settings))
        for shard, key in zip(shards, team.gather([shard.key for shard in shards])[0]):
            shard.key = key
        reused = extract(store, shards, settings, team, progress)
        manifest = None
        if folder:
            cuts = cut and any(utterance.words for utterance in corpus.utterances)
            if had_segments and cut and not cuts:
                progress.warn(f"{output} had word segments, and now has none; give --times again to cut them")
            manifest = _assemble(corpus, shards, store, settings, cuts, progress)
            _publish(folder, store, shards, settings, manifest)
    return manifest and manifest | {"reused": reused}


def _has_segments(path: Path) -> bool:
    """Of the dataset about to be replaced. A damaged one is simply written anew, but a newer one is refused."""
    with suppress(FileNotFoundError, DamagedError):
        return bool(parse_manifest(path.read_bytes(), path, dataset.FORMAT, "").get("statistics"))
    return False


class _Summary:
    def __init__(self, settings: Settings) -> None:
        self._speller = Speller(settings.text)
        self._letters: Counter[str] = Counter()
        self._rates: Counter[str] = Counter()
        self._speakers: set[str] = set()
        self.totals = {"utterances": 0, "words": 0, "long_recordings": 0, "seconds": 0.0}
        self.warnings: list[str] = []

    def add(self, utterance: Utterance, sound: Sound) -> None:
        spellings = list(filter(None, map(self._speller.letters, utterance.tokens)))
        self._letters.update(letter for spelling in spellings for letter in spelling)
        self._rates[str(sound.sample_rate)] += 1
        self._speakers.add(utterance.speaker)
        for name, amount in zip(
            self.totals, (1, len(spellings), sound.seconds > limits.UTTERANCE_SECONDS, sound.seconds)
        ):
            self.totals[name] += amount
        timed = sum(self._speller.is_word(word.label) for word in utterance.words)
        if timed and timed != len(spellings):
            self.warnings.append(f"{utterance.id}: its times have {timed} words, and its transcript {len(spellings)}")
        if sound.warning:
            self.warnings.append(sound.warning)

    def result(self) -> dict[str, Any]:
        unspelt = self._letters.pop(UNKNOWN, 0)
        alphabet = dict(sorted(self._letters.items(), key=lambda item: unicodedata.normalize("NFD", item[0])))
        return self.totals | {
            "speakers": len(self._speakers),
            "sample_rates": dict(self._rates),
            "alphabet": alphabet,
            "rare_letters": [letter for letter, count in alphabet.items() if count < _RARE],
            "unspelt": unspelt,
            "warnings": self.warnings,
        }


def _assemble(
    corpus: Corpus, shards: list[Shard], store: Store, settings: Settings, cuts: bool, progress: Progress
) -> dict[str, Any]:
    summary, speller, skipped = _Summary(settings), Speller(settings.text), list(corpus.skipped)
    names, uncut, fingerprint, offset = [], [], hashlib.sha256(), 0
    progress.start("Cutting segments" if cuts else "Indexing", len(corpus.utterances))
    with ExitStack() as stack:
        files = {kind: stack.enter_context(store.create(kind)) for kind in ("index", "records", "segments", "words")}
        cutter = Cutter(settings, files["segments"], files["words"])
        for shard in shards:
            receipt, stop = read_receipt(store, shard), 0
            frames = np.asarray(store.map(receipt.file, "<f4", settings.features.size))
            names.append(receipt.file)
            fingerprint.update(receipt.file.encode())
            for utterance, entry in zip(shard.utterances, receipt.entries):
                if isinstance(entry, str):
                    skipped.append(Skipped(utterance.id, entry))
                    continue
                (count, sound), dropped = entry, 0
                stop += count
                if not any(map(speller.is_word, utterance.tokens)):
                    skipped.append(
                        Skipped(
                            utterance.id, f"{utterance.audio}: its transcript has no words; write down what is said"
                        )
                    )
                    continue
                if not cuts:
                    utterance = replace(utterance, words=())
                elif problem := cutter.problem(utterance, sound, count):
                    uncut.append((utterance.id, f"{utterance.audio}: {problem}"))
                else:
                    dropped = cutter.add(int(summary.totals["utterances"]), utterance, frames[stop - count : stop])
                record = dataset.encode_record(utterance, sound)
                files["records"].append(record)
                files["index"].append(
                    np.array([(len(names) - 1, stop - count, count, offset, len(record), dropped)], dataset.INDEX)
                )
                offset += len(record)
                fingerprint.update(f"{utterance.id}\n{utterance.speaker}\n{utterance.text}\n".encode())
                summary.add(utterance, sound)
            progress.advance(len(shard.utterances))
        cutter.flush()
        if not offset:
            raise nothing_usable(corpus.path, skipped)
    for warning in summary.warnings[:_NAMED_WARNINGS]:
        progress.warn(warning)
    return {
        "format": dataset.FORMAT,
        "corpus": str(corpus.path.absolute()),
        "settings": settings.model_dump(mode="json"),
        "fingerprint": fingerprint.hexdigest(),
        "files": {kind: file.name for kind, file in files.items()},
        "shards": names,
        "summary": summary.result() | {"layout": corpus.layout},
        "statistics": cutter.statistics(),
        "skipped": [(item.id, item.reason) for item in skipped],
        "uncut": uncut,
    }


def _publish(
    folder: OutputFolder, store: Store, shards: list[Shard], settings: Settings, manifest: dict[str, Any]
) -> None:
    """Until the manifest is replaced, the dataset that was there before is whole."""
    folder.write(dataset.MANIFEST, json.dumps(manifest) + "\n")
    folder.write(SETTINGS, to_yaml(settings))
    save_skipped(folder, [Skipped(*entry) for entry in manifest["skipped"] + manifest["uncut"]])
    figures = {"corpus": manifest["summary"], "segments": manifest["statistics"]}
    folder.write(STATISTICS, json.dumps(figures, indent=1, ensure_ascii=False) + "\n")
    folder.remove(REPORT)
    receipts = (store.receipt(shard.key).name for shard in shards)
    store.keep_only([*manifest["shards"], *manifest["files"].values(), *receipts])


def how_it_was_made(path: Path) -> list[str]:
    """The corpus of a dataset, and the option that gives `prep` its settings again if they are not the defaults."""
    stored = dataset.StoredDataset(path)
    differs = stored.settings.differences(Settings(), "corpus", "text", "features", "segments")
    return [stored.manifest["corpus"], *["-c", str(path / SETTINGS)] * bool(differs)]
