"""Recognises a corpus's layout, and reads it into the same records whichever it is."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Skipped, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.storage.corpora import folder, kaldi, librispeech, ljspeech, nemo, table, timit
from segtrain.storage.listing import AUDIO, Listing, stem
from segtrain.storage.times import WordTimes

_Reader = Callable[[Listing, CorpusSettings], Iterable[Utterance | Skipped]]

_LAYOUTS: dict[str, tuple[Callable[[Listing, CorpusSettings], bool], _Reader]] = {
    "kaldi": (kaldi.fits, kaldi.read),
    "librispeech": (librispeech.fits, librispeech.read),
    "timit": (timit.fits, timit.read),
    "folder": (folder.fits, folder.read),
    "nemo": (nemo.fits, nemo.read),
    "table": (table.fits, table.read),
    "ljspeech": (ljspeech.fits, ljspeech.read),
}
_EXPECTED = (
    "expected audio with a .lab, .txt, .TextGrid or .eaf file of the same name, a CSV or TSV table whose header names "
    "an audio and a text column, or a Kaldi, LibriSpeech, TIMIT, LJSpeech or NeMo corpus"
)


@dataclass
class Corpus:
    path: Path
    layout: str
    utterances: list[Utterance]
    """Those of one recording stand together, in the order of time."""
    skipped: list[Skipped]


def read_corpus(
    path: Path,
    settings: CorpusSettings,
    times: WordTimes | None = None,
    text: str | None = None,
    need_text: bool = True,
) -> Corpus:
    """`path` is a folder, a table, or one audio file, whose transcript may be given as `text`."""
    listing = _list(path)
    layout: str = settings.format
    if layout == "auto":
        layout = next((name for name, (fits, _) in _LAYOUTS.items() if fits(listing, settings)), "folder")
    items = _LAYOUTS[layout][1](listing, settings)
    if text is not None:
        if not path.is_file() or len(listing.audio) != 1:
            raise SegtrainError(f"{path}: --text goes with one audio file; leave it out for a corpus")
        items = [Utterance(path.stem, path.stem, path.absolute(), text)]
    corpus = Corpus(path, layout, [], listing.unreadable)
    for item in _distinct(_with_unlisted_audio(items, listing)):
        if isinstance(item, Utterance):
            item = _checked(times.attach(item) if times else item, need_text)
        if isinstance(item, Skipped):
            corpus.skipped.append(item)
        else:
            corpus.utterances.append(item)
    if not corpus.utterances:
        if not corpus.skipped or (layout == "folder" and not (listing.audio and listing.ending(*folder.SUFFIXES))):
            raise SegtrainError(f"{path}: found {listing.describe()}; {_EXPECTED}")
        raise nothing_usable(path, corpus.skipped)
    corpus.utterances.sort(key=lambda utterance: (utterance.recording, utterance.start, utterance.id))
    return corpus


def nothing_usable(path: Path, skipped: list[Skipped]) -> SegtrainError:
    others = f" (the first of {len(skipped)} skipped inputs; nothing in {path} can be used)" if skipped[1:] else ""
    return SegtrainError(skipped[0].reason + others)


def _list(path: Path) -> Listing:
    if path.is_dir():
        return Listing(path)
    if not path.is_file():
        raise SegtrainError(f"{path}: there is no such folder or file; check the path")
    names = [path.name]
    if path.name.lower().endswith(AUDIO):
        beside = (other.name for other in path.parent.iterdir() if other.stem == path.stem)
        names += [name for name in beside if name.lower().endswith((*folder.SUFFIXES, ".wrd"))]
    return Listing(path.parent, names=names)


def _with_unlisted_audio(items: Iterable[Utterance | Skipped], listing: Listing) -> Iterator[Utterance | Skipped]:
    mentioned = set()
    for item in items:
        mentioned.add(listing.id_of(item.audio) if isinstance(item, Utterance) else item.id)
        yield item
    for name in listing.audio:
        if stem(name) not in mentioned:
            yield Utterance(stem(name), stem(name), listing.root / name)


def _distinct(items: Iterable[Utterance | Skipped]) -> Iterator[Utterance | Skipped]:
    seen: dict[str, Utterance] = {}
    sources: dict[str, Path] = {}
    for item in items:
        if isinstance(item, Skipped):
            yield item
        elif (first := sources.setdefault(item.recording, item.audio)) != item.audio:
            clash = f"it would share the id {item.recording!r} with {first}; rename or remove one"
            yield Skipped(item.id + item.audio.suffix, f"{item.audio}: {clash}")
        elif item.id not in seen:
            seen[item.id] = item
            yield item
        elif seen[item.id] != item:
            yield Skipped(f"{item.id} (again)", f"{item.audio}: the id {item.id!r} has two transcripts; remove one")


def _checked(utterance: Utterance, need_text: bool) -> Utterance | Skipped:
    problem = None
    if utterance.start < 0 or (utterance.end is not None and utterance.end <= utterance.start):
        problem = f"the utterance runs from {utterance.start} to {utterance.end} s; correct its times"
    elif need_text:
        problem = transcript_problem(utterance.text)
    if problem:
        return Skipped(utterance.id, f"{utterance.audio}: {problem}")
    return replace(utterance, text=" ".join(tokens_of(utterance.text)))


def tokens_of(text: str) -> list[str]:
    """Byte-order marks and other invisible characters are no tokens."""
    tokens = text.replace("\ufeff", "").split()
    return [token for token in tokens if token.isprintable() or any(unicodedata.category(c)[0] != "C" for c in token)]


def transcript_problem(text: str) -> str | None:
    if len(text) > limits.TRANSCRIPT_BYTES:
        return f"its transcript is longer than the limit of {limits.TRANSCRIPT_BYTES // 2**20} MB; split the recording"
    longest = max(map(len, tokens_of(text)), default=0)
    if longest > limits.TOKEN_CHARACTERS:
        return f"a word has {longest} characters, and the limit is {limits.TOKEN_CHARACTERS}; put spaces between words"
    return None if longest else "it has no transcript, or an empty one; add one of the same name, or its row"
