"""Tells speakers' labels from speech, by one measure of evidence.

An opening gets points for its mark, for its name, for recurring, and for the share of turns that begin in its form.
With five it is a label. With four it stays speech, and is doubted.
"""

import re
from collections import Counter
from collections.abc import Sequence, Set

from segtrain.text.tokens import fold
from segtrain.text.transcripts.openings import Opening, openings_of
from segtrain.text.transcripts.rows import Row, ends_sentence

# A line keeps the first form that fits, so `DR. RUIZ:` is not `DR.`.
_FORMS = ("colon", "gap", "symbol", "dash", "line end", "full stop", "space after 2", "space after 1")
_LABEL_POINTS = 5
_LIKELY = 3  # With the two points for a form that most turns have, it is a label.
_NUMBERED = re.compile(r"(\D+[ _-]|speaker|spk)\d{1,2}")
_LENGTHENED_WORDS = 0.03  # With more colons than this among the words, they are length marks.
_MOST = 2 / 3
SOME = 1 / 5
HABIT = 3

Found = dict[int, Opening]  # By the number of their row.


def labels_of(rows: Sequence[Row], chosen: Sequence[str] | None) -> tuple[Found, list[Opening]]:
    """The labels and the doubted openings. The user's choice of speakers, if there is one, holds."""
    openings = [openings_of(row.text) for row in rows]
    words = Counter(re.findall(r"\w\w+", " ".join(row.text for row in rows)))
    labels: Found = {}
    doubted: Found = {}
    for form in _FORMS:
        found = {at: of_row[form] for at, of_row in enumerate(openings) if form in of_row and at not in labels}
        is_clear = form in ("colon", "gap")
        if chosen is None and len(found) < (1 if is_clear else 2):
            continue  # It cannot be a habit, and most files are a single sentence.
        if chosen is None:
            points = _with_share_points(_own_points(found, rows, words), found, rows, is_clear)
            keys = {found[at].key for at in points if points[at] >= _LABEL_POINTS}
            doubted |= {at: found[at] for at in points if points[at] == _LABEL_POINTS - 1}
        else:
            keys = {fold(name.rstrip(":：")) for name in chosen}
            share, _ = share_of_turns({at for at in found if found[at].key in keys}, rows)
            found = {at: opening for at, opening in found.items() if opening.points > 1 or share >= SOME}
        labels |= {at: opening for at, opening in found.items() if opening.key in keys}
    return dict(sorted(labels.items())), [doubted[at] for at in sorted(doubted.keys() - labels.keys())]


def _own_points(found: Found, rows: Sequence[Row], words: Counter[str]) -> dict[int, int]:
    """For the openings of one form: the points for the mark and the name, and one for recurring."""
    counts = Counter(opening.key for opening in found.values())
    recurring = {at for at in found if counts[found[at].key] > 1}
    said = " ".join(found[at].rest if at in recurring else row.text for at, row in enumerate(rows)).split()
    colons = sum(":" in word for word in filter(str.islower, said))
    length_marks = colons if colons > _LENGTHENED_WORDS * len(said) else 0
    alone = {at: opening.name for at, opening in found.items() if not opening.rest}
    points = {}
    for at, opening in found.items():
        if opening.rest or _has_text_below(at, alone, len(rows)):
            points[at] = opening.points + _name_points(opening, counts, words, length_marks > 1) + (at in recurring)
    opens_text = points.get(0) == _LIKELY and 0 not in recurring
    if opens_text and not length_marks and _may_head_monologue(found[0], len(rows)):
        points[0] += 1  # It has no chance to recur.
    return points


def _with_share_points(own: dict[int, int], found: Found, rows: Sequence[Row], is_clear: bool) -> dict[int, int]:
    """Empty unless the file has a habit of beginning turns in this form."""
    counts = Counter(opening.key for opening in found.values())
    plausible = {at for at in own if own[at] > 1}
    recurring = {at for at in plausible if counts[found[at].key] > 1}
    evidence = recurring | {at for at in own if is_clear and own[at] >= _LIKELY}
    share, turns = share_of_turns(evidence, rows, inside={at + 1 for at in evidence if not found[at].rest})
    # `He said:` and `She said:` end alike, and are not two names.
    has_one_name = len({found[at].key.split()[-1] for at in plausible}) == 1
    share_points = (share >= SOME) + (share >= _MOST) - has_one_name
    # However long the turns, a name at the top settles a clear form, and so do two names or a code that recur.
    surplus = {found[at].key: max(0, own[at] - _LIKELY) for at in recurring}
    if is_clear and (own.get(0, 0) > _LIKELY or sum(surplus.values()) > 1):
        share_points = max(share_points, 1)
    if len(surplus) > 1:  # Once two take turns, a lone `Listen:` below a wrapped line is likelier part of that turn.
        inside_paragraphs = {at for at, row in enumerate(rows[1:], 1) if row.continues}
        turns -= inside_paragraphs - recurring - {at + 1 for at in evidence}
    return {at: own[at] + min(share_points, 1 + (at in turns)) for at in own if share_points > 0}


def _name_points(opening: Opening, counts: Counter[str], words: Counter[str], has_length_marks: bool) -> int:
    """Two for a code such as `INT`, `Q.` or `speaker 1`, one for `Ana`, and one less for what may well be said."""
    name, form, count = opening.name, opening.form, counts[opening.key]
    may_be_code = len(name) > 1 or (form in ("colon", "full stop") and len(counts) > 1)  # Unlike the word `I`.
    if _NUMBERED.fullmatch(name) or (name.isupper() and not opening.rest.isupper() and may_be_code):
        return 2
    if (form.startswith("space") and not opening.rest[:1].isupper()) or (count == 1 and name.isdigit()):
        return 0
    as_word = words[name.lower()] - count * (name == name.lower())
    is_said = as_word >= count**opening.points  # The rarer the mark, the more it takes.
    if form == "full stop":  # `Yes.` recurs too, so a role in a play must be frequent, and never be a word.
        return 1 + (count > max(HABIT, SOME * counts.total()) and not is_said)
    parts = name.split()
    is_capitalised = not any(part[0].islower() for part in (parts if count == 1 else (parts[0], parts[-1])))
    ends_with_label = counts[fold(parts[-1])] > count  # As `Yes. Ana:` does.
    return is_capitalised - (is_said or ends_with_label or (form == "colon" and has_length_marks))


def _may_head_monologue(first: Opening, row_count: int) -> bool:
    """Not `Ka:`, or the `Note:` of a line or two."""
    return first.name.istitle() and len(first.name) > 2 and (row_count >= HABIT or not first.rest)


def _has_text_below(at: int, alone: dict[int, str], row_count: int) -> bool:
    """Of a name alone on its line. An entry in a list of words has none, nor has the refrain with which a song ends."""
    name = alone[at]
    is_in_list = at + 1 in alone and alone[at + 1].count(" ") <= name.count(" ")
    return not is_in_list and alone.get(row_count - 1) != name


def share_of_turns(numbers: Set[int], rows: Sequence[Row], inside: Set[int] = frozenset()) -> tuple[float, set[int]]:
    """How well these rows agree with the starts of turns, and those starts: lines, sentences or paragraphs."""
    paragraphs = {at for at, row in enumerate(rows) if not row.continues}
    sentences = paragraphs | {at for at, above in enumerate(rows[:-1], 1) if ends_sentence(above.text)}
    places = [starts - inside for starts in (set(range(len(rows))), sentences, paragraphs) if len(starts & numbers) > 1]
    return max(((len(starts & numbers) / len(starts | numbers), starts) for starts in places), default=(0, set()))
