"""A stand-in for Whisper that writes what a test tells it to, so that all else can be tested without a download."""

from types import SimpleNamespace

from segtrain.acoustic.pretrained import files
from segtrain.whisper import model
from segtrain.whisper.writing import Writing
from tests.helpers import RATE

MODEL = "--model", "someone/whisper-scripted"


class ScriptedWhisper:
    """Each chunk gets the next of the `texts`, or the result of calling it with the samples."""

    languages = ("de", "en")
    batch_size = 2

    def __init__(self, monkeypatch, *texts, probability=0.9):
        self.texts, self.probability = list(texts), probability
        self.chunks, self.told = [], []
        located = SimpleNamespace(spec=SimpleNamespace(checksum="scripted"))
        monkeypatch.setattr(files, "locate", lambda *_, **__: located)
        monkeypatch.setattr(model, "Whisper", lambda *_: self)

    def listen(self, chunks):
        count = len(chunks)
        seconds = [len(chunk) / RATE for chunk in chunks]
        return model.Heard(chunks, seconds, [{"de": 0.1, "en": 0.9}] * count, [0.0] * count)

    def write(self, heard, languages):
        writings = []
        for chunk, language in zip(heard.states, languages):
            text = self.texts.pop(0) if self.texts else ""
            words = (text(chunk) if callable(text) else text).split()
            writings.append(Writing(words, [self.probability] * len(words), language, "en", 0.0))
        self.chunks += heard.states
        self.told += languages
        return writings
