"""The names that a user types for a line's speaker."""

import re
from collections.abc import Sequence

from segtrain.annotation.pauses import word_key
from segtrain.base.records import Span

_LABEL = re.compile(r"\s*(?P<name>[^\s:：][^:：]{0,60}?)\s*(:\s+|：\s*)(?P<speech>\S.*)", re.DOTALL)
_MOST_WORDS_OF_A_NAME = 3


def speaker_called(name: str, known: Sequence[str]) -> str:
    """Tiers are found whatever their case, so `ana` must not become a second speaker beside `Ana`."""
    if name in known:
        return name
    name = " ".join(name.split())
    return next((speaker for speaker in known if speaker.strip().casefold() == name.casefold()), name)


def split_label(text: str, words: Sequence[Span], known: Sequence[str]) -> tuple[str | None, str]:
    """The speaker whom a label such as `Maria:` names, and the text after it. `words` are the line's so far."""
    match = _LABEL.fullmatch(text)
    if match is None:
        return None, text
    speaker = speaker_called(match["name"], known)
    parts = match["name"].split()
    is_said = list(map(word_key, parts)) == [word_key(word.label) for word in words[: len(parts)]]
    is_capitalised = all(part[0].isupper() or part.isdecimal() for part in parts) and not parts[0].isdecimal()
    if is_said or not (speaker in known or (is_capitalised and len(parts) <= _MOST_WORDS_OF_A_NAME)):
        return None, text
    return speaker, match["speech"]
