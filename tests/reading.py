"""Small corpora and annotation files for the tests of the readers."""

import functools
import io
from xml.sax.saxutils import escape

import numpy as np
import soundfile

from segtrain.annotation.textgrid import format_textgrid
from segtrain.base.read_report import ReadReport
from segtrain.base.records import Span, Tier
from segtrain.base.settings import CorpusSettings
from segtrain.corpus.layouts import read_corpus
from segtrain.corpus.time_files import read_time_files
from segtrain.text import transcripts
from tests.helpers import NAMES, RATE, samples_of, write

SECONDS = 6
ANA = [("the cat sat down", 0, 2), ("it was warm", 4, 6)]
BEN = [("dogs bark at night", 2, 4)]


@functools.cache
def speech(number=0):
    return np.resize(samples_of(NAMES[number]), SECONDS * RATE)


def wave(samples):
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, RATE, format="WAV")
    return buffer.getvalue()


def read(folder, files, times=None, need_text=True, **settings):
    """Writes the files, with None for mono audio, and reads the folder. `times` are further files."""
    settings = CorpusSettings(**settings)
    for name, content in files.items():
        write(folder / "corpus" / name, wave(speech()) if content is None else content)
    word_times = read_times(folder, times, settings) if times else None
    return read_corpus(folder / "corpus", settings, word_times, need_text=need_text)


def read_times(folder, files, settings=None):
    for name, content in files.items():
        write(folder / "times" / name, content)
    return read_time_files(folder / "times", settings or CorpusSettings())


def lines_of(text, **settings):
    return transcripts.lines_of(text, "a.txt", CorpusSettings(**settings), ReadReport())


def spoken(text, **settings):
    return [(line.speaker, "|".join(line.tokens)) for line in lines_of(text, **settings)]


def spoken_with_times(text, **settings):
    return [(line.speaker, "|".join(line.tokens), line.start, line.end) for line in lines_of(text, **settings)]


def guesses_of(text, **settings):
    report = ReadReport()
    transcripts.lines_of(text, "a.txt", CorpusSettings(**settings), report)
    return " ".join(report.guesses())


def said(corpus):
    return [(one.speaker, one.text) for one in corpus.utterances]


def extents(corpus):
    return [(one.start, one.end) for one in corpus.utterances]


def timed(utterance):
    return [(word.label, word.start, word.end) for word in utterance.words]


def report(corpus):
    return "\n".join(corpus.reading)


def touching(text, start, step=0.5):
    """A span for each word, end to end."""
    return [(word, start + at * step, start + (at + 1) * step) for at, word in enumerate(text.split())]


def grid(tiers, seconds=SECONDS):
    return format_textgrid([Tier(name, [Span(*span) for span in spans]) for name, spans in tiers.items()], seconds)


def excerpt_grid(name, spans, start, end):
    """In the short form, with one tier."""
    intervals = " ".join(f'{first} {last} "{label}"' for label, first, last in spans)
    tier = f'"IntervalTier" "{name}" {start} {end} {len(spans)} {intervals}'
    return f'"ooTextFile" "TextGrid" {start} {end} <exists> 1 {tier}'


def eaf(*tiers, header="<HEADER/>", types="", per_second=1000):
    """Each tier is (name, attributes, annotations). A bare label refers to the parent's annotation in its place."""
    slots = []
    elements = []
    for name, attributes, annotations in tiers:
        parts = []
        for number, annotation in enumerate(annotations):
            if isinstance(annotation, str):
                kind, label = "REF_ANNOTATION", annotation
                links = f'ANNOTATION_REF="{attributes["PARENT_REF"]}{number}"'
            else:
                kind, (label, *times) = "ALIGNABLE_ANNOTATION", annotation
                links = f'TIME_SLOT_REF1="t{len(slots)}" TIME_SLOT_REF2="t{len(slots) + 1}"'
                slots += times
            value = f"<ANNOTATION_VALUE>{escape(label)}</ANNOTATION_VALUE>"
            parts.append(f'<ANNOTATION><{kind} ANNOTATION_ID="{name}{number}" {links}>{value}</{kind}></ANNOTATION>')
        listed = " ".join(f'{key}="{value}"' for key, value in attributes.items())
        elements.append(f'<TIER TIER_ID="{name}" {listed}>{"".join(parts)}</TIER>')
    order = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="t{number}" TIME_VALUE="{round(time * per_second)}"/>'
        for number, time in enumerate(slots)
    )
    body = f"{header}<TIME_ORDER>{order}</TIME_ORDER>{''.join(elements)}{types}"
    return f"<ANNOTATION_DOCUMENT>{body}</ANNOTATION_DOCUMENT>"
