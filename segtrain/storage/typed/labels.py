"""Tells a speaker's label, such as `INT:`, from a line's first word with a length mark, such as `ka:`."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence

STAMP = "\0"
"""Stands where a time stamp was. No text that is read holds it."""

_LABEL = re.compile(
    r"""[\s\0>*–—-]{0,12}
    (?P<label> [^\W\d_] [^:：,;!?"“”\[\](){}<>*\t\0]{0,39}? | \d{1,3} (?=:\s) )
    [ \0]{0,4} (?P<manner> \( [^()]{1,60} \) )? [ \0]{0,4}
    (?P<end> \*{0,2} [:：] \*{0,2} | \t | \0 \s*$ )""",
    re.VERBOSE,
)
_NUMBERED = re.compile(r"(speaker|spk)\D?\d+", re.IGNORECASE)
_MOST_WORDS = 4
_SHORTEST_LONE_NAME = 3
_FEWEST_MONOLOGUE_LINES = 3
_LENGTH_MARK = re.compile(r"\w:")
_SOME_LINES = 0.2
_MOST_LINES = 0.5
_NEARLY_ALL_LINES = 0.8
_MARKED_WORDS = 0.03  # With more colons than this among the words, they are length marks.
_FEWEST_LOWER_CASE_TURNS = 4


def _key(label: str) -> str:
    return " ".join(unicodedata.normalize("NFC", label).casefold().split())


def _standing_apart(line: str) -> re.Match[str] | None:
    """A label with a space or a capitalised word after its colon, unlike the start of `ka:ta`."""
    match = _LABEL.match(line)
    if match is None or len(match["label"].split()) > _MOST_WORDS:
        return None
    following = line[match.end() : match.end() + 2]
    begins_sentence = match["label"][0].isupper() and following.istitle() and following[0].isupper()
    return None if match["end"] == ":" and following[:1].strip() and not begins_sentence else match


def key_of(line: str) -> str | None:
    """What may be its label, without differences of case and spacing."""
    match = _standing_apart(line)
    return _key(match["label"]) if match else None


def value_of(line: str) -> str:
    match = _standing_apart(line)
    return line[match.end() :].strip() if match else ""


def split_off(line: str, speakers: Mapping[str, str]) -> tuple[str, str] | None:
    """The speaker and the rest of the line, if it begins with one of these speakers' labels."""
    match = _LABEL.match(line) if speakers else None
    if match is None or _key(match["label"]) not in speakers:
        return None
    speaker = speakers[_key(match["label"])]
    is_a_word = match["label"].islower() and not speaker.islower() and len(speaker) < 3
    return None if is_a_word else (speaker, f"{match['manner'] or ''} {line[match.end() :]}")


def speakers_among(lines: Sequence[str], chosen: Sequence[str] | None) -> dict[str, str]:
    """From each speaker's key to their name. The user's choice, if there is one, holds."""
    if chosen is not None:
        return {_key(name.rstrip(":：")): name for name in chosen}
    lines = [line for line in lines if line.replace(STAMP, "").strip()]
    matches = list(map(_standing_apart, lines))
    if not any(matches):
        return {}
    said = " ".join(map(_without_label, lines, matches))
    words = said.casefold().split()
    marked_words = [word for word in words if _LENGTH_MARK.search(word)]
    also_words = {word.rstrip(":") for word in marked_words}

    candidates = [" ".join(match["label"].split()) for match in matches if match]
    counts = Counter(map(_key, candidates))
    abbreviations = [label for label in candidates if _is_abbreviation(label, said)]
    names = [label for label in candidates if _is_name(label) and _key(label) not in also_words]
    names = [label for label in names if not label.isdigit() or counts[label] > 1]
    share = len(names) / len(lines)
    least_share = _MOST_LINES if len(marked_words) > _MARKED_WORDS * len(words) else _SOME_LINES
    takes_turns = len(set(names)) > 1 or share >= _MOST_LINES

    speakers = [label for label in abbreviations if counts[_key(label)] > 1 or share >= _SOME_LINES]
    if matches[0] and candidates[0] in abbreviations:
        speakers.append(candidates[0])
    opens_with_name = matches[0] and candidates[0] in names and len(candidates[0]) >= _SHORTEST_LONE_NAME
    if opens_with_name and len(lines) >= _FEWEST_MONOLOGUE_LINES and not marked_words:
        speakers += [label for label in names if label.istitle()]
    if len(names) > 1 and share >= least_share and takes_turns:
        speakers += [label for label in names if counts[_key(label)] > 1 or share >= _NEARLY_ALL_LINES]
    is_every_line = len(candidates) == len(lines) >= _FEWEST_LOWER_CASE_TURNS
    if is_every_line and len(counts) > 1 and min(counts.values()) > 1 and not marked_words:
        speakers += candidates
    return {_key(label): label for label in reversed(speakers)}


def _without_label(line: str, match: re.Match[str] | None) -> str:
    """The last of several words in lower case is likelier to have a length mark."""
    if match is None or (" " in match["label"] and match["label"][-1].islower() and not _is_name(match["label"])):
        return line
    return line[match.end() :]


def _is_abbreviation(label: str, said: str) -> bool:
    """Such as `INT`, `S1` or `Speaker 1`. Capitals say nothing in a text that has only capitals."""
    is_numbered = label[-1].isdigit() and label[0].isupper() and (" " in label or label.isupper())
    return (
        is_numbered or bool(_NUMBERED.fullmatch(label)) or (label.isupper() and len(label) > 1 and not said.isupper())
    )


def _is_name(label: str) -> bool:
    """Also in a script without capitals."""
    first, *_, last = [*label.split(), label.split()[-1]]
    return not first[0].islower() and not last[0].islower()
