"""Decides which openings of a file's lines are speakers' labels, and gives each row the speaker that its label names.

An opening such as `Ana:` gets points of its own: for its mark, for a name that looks like one, and for recurring. It
gets up to two more if many of the file's turns begin in the same form, here with a name and a colon. With five points
it is a label, and with fewer it stays speech.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace

from segtrain.base.read_report import LABELS, ReadReport
from segtrain.base.settings import CorpusSettings
from segtrain.text.tokens import fold, is_event
from segtrain.text.transcripts.label_patterns import Opening, openings_of
from segtrain.text.transcripts.rows import FEWEST_FOR_A_PATTERN, SENTENCE_ENDS, Row, ends_sentence

_SENTENCE_WITH_COLON = re.compile(rf"(?:^|(?<=[{SENTENCE_ENDS}\])\"”—–-])\s+)(?=\S[^:：?!]{{0,50}}[:：])")

# A row keeps its label of the earliest form, so the label of `DR. RUIZ: text` is not `DR.`.
_FORMS = ("colon", "gap", "symbol", "dash", "line end", "full stop", "space after 2", "space after 1")
_CLEAR_FORMS = ("colon", "gap")  # Speech seldom begins so, and a single such opening can be a label.
_LABEL_POINTS = 5
_LIKELY_POINTS = 3  # They make a label if most turns begin in the same form.
SOME_TURNS = 1 / 5
_MOST_TURNS = 2 / 3
_NUMBERED_NAME = re.compile(r"(\D+[ _-]|speaker|spk)\d{1,2}")
_LENGTH_MARK_SHARE = 0.03  # If more of the words have a colon, as `ka:` has, colons are length marks.

_Openings = dict[int, Opening]  # By the number of their row.


def with_speakers(rows: Sequence[Row], settings: CorpusSettings, report: ReadReport) -> list[Row]:
    """Moves each label from a row's text to its `speaker`, and splits a row where a label stands inside it.

    A row without a label goes on with the speaker before it. No row may be blank.
    """
    if settings.verbatim:
        return list(rows)
    has_own_speakers = sum(bool(row.speaker) for row in rows) > len(rows) / 2  # From a column, or from voices.
    labels = labels_of(rows, settings.speakers or [] if has_own_speakers else settings.speakers)
    candidates = [dict(_possible_labels(row.text, labels.get(at))) for at, row in enumerate(rows)]
    names = [label.name for label in labels.values()]
    # Where each line holds a question and its answer, one speaker's labels all stand inside lines.
    for inner, count in Counter(one.name for at in labels for one in candidates[at].values()).items():
        if count > 1 and (inner.isupper() or (inner.istitle() and count >= len(labels) / 2)):
            names.append(inner)
    speakers = {
        fold(one.rstrip(":：")): one for one in reversed(settings.speakers or names)
    }  # The first spelling wins.
    parenthetical_counts = Counter(label.parenthetical for label in labels.values())

    spoken = []
    speaker = ""
    for row, of_row in zip(rows, candidates):
        speaker = row.speaker or speaker
        label_by_start = {0: None} | {start: one for start, one in of_row.items() if _is_among(one, speakers)}
        for (start, label), stop in zip(label_by_start.items(), [*label_by_start, len(row.text)][1:]):
            if label is None:
                spoken.append(replace(row, text=row.text[:stop], speaker=speaker))
                continue
            speaker = speakers[label.key]
            report.note(LABELS, speaker)
            # The parenthetical of `Ana (she/her):` recurs, and is dropped. That of `Ana (laughs):` is a comment.
            is_comment = parenthetical_counts[label.parenthetical] < 2 and is_event(label.parenthetical)
            said = f"{label.parenthetical if is_comment else ''} {row.text[start + label.length : stop]}"
            spoken.append(replace(row, text=said, speaker=speaker, continues=False))
    return spoken


def _is_among(opening: Opening, speakers: dict[str, str]) -> bool:
    """Whether the opening names one of the speakers. The word `will` does not name `Will`."""
    return opening.key in speakers and (speakers[opening.key].islower() or not opening.name.islower())


def _possible_labels(text: str, label: Opening | None) -> Iterator[tuple[int, Opening]]:
    """Yields the row's own label, and each name with a colon that begins a later sentence, with their positions."""
    start = 0
    if label:
        yield 0, label
        start = label.length
    for space in _SENTENCE_WITH_COLON.finditer(text, start):
        if opening := openings_of(text, space.end()).get("colon"):
            yield space.end(), opening


def labels_of(rows: Sequence[Row], speakers: Sequence[str] | None) -> _Openings:
    """Finds the openings that are speakers' labels.

    If the user has listed the `speakers`, their names are the labels, and no points are counted.
    """
    openings = [openings_of(row.text) for row in rows]
    word_counts = Counter(re.findall(r"\w\w+", " ".join(row.text for row in rows)))
    labels: _Openings = {}
    for form in _FORMS:
        found = {at: of_row[form] for at, of_row in enumerate(openings) if form in of_row and at not in labels}
        if speakers is not None:
            labels |= _of_listed_speakers(found, rows, speakers)
        elif len(found) >= (1 if form in _CLEAR_FORMS else 2):  # Most files are one sentence, and stop here.
            points = _with_form_points(_own_points(found, rows, word_counts), found, rows, form in _CLEAR_FORMS)
            # A name that is a label once is a label wherever it opens a row in this form.
            keys = {found[at].key for at in points if points[at] >= _LABEL_POINTS}
            labels |= {at: opening for at, opening in found.items() if opening.key in keys}
    return dict(sorted(labels.items()))


def _of_listed_speakers(found: _Openings, rows: Sequence[Row], speakers: Sequence[str]) -> _Openings:
    """Keeps the openings with a listed name. Before a weak mark, as in `Ana left`, some turns must begin that way."""
    keys = {fold(name.rstrip(":：")) for name in speakers}
    listed = {at: opening for at, opening in found.items() if opening.key in keys}
    share, _ = share_of_turns(listed.keys(), rows)
    return {at: opening for at, opening in listed.items() if opening.points > 1 or share >= SOME_TURNS}


def _own_points(found: _Openings, rows: Sequence[Row], word_counts: Counter[str]) -> dict[int, int]:
    """Gives each opening of one form the points for its mark and its name, and one if the name recurs."""
    name_counts = Counter(opening.key for opening in found.values())
    recurring = {at for at in found if name_counts[found[at].key] > 1}
    said = " ".join(found[at].rest if at in recurring else row.text for at, row in enumerate(rows)).split()
    colon_count = sum(":" in word for word in filter(str.islower, said))
    length_mark_count = colon_count if colon_count > _LENGTH_MARK_SHARE * len(said) else 0

    lone_names = {at: opening.name for at, opening in found.items() if not opening.rest}
    points = {}
    for at, opening in found.items():
        if opening.rest or _has_text_below(at, lone_names, len(rows)):
            name_points = _name_points(opening, name_counts, word_counts, has_length_marks=length_mark_count > 1)
            points[at] = opening.points + name_points + (at in recurring)
    opens_text = points.get(0) == _LIKELY_POINTS and 0 not in recurring
    if opens_text and not length_mark_count and _may_head_monologue(found[0], len(rows)):
        points[0] += 1  # The name above a monologue has no chance to recur.
    return points


def _with_form_points(own: dict[int, int], found: _Openings, rows: Sequence[Row], is_clear: bool) -> dict[int, int]:
    """Adds the points for the share of turns that begin in this form. A form that earns none gives no labels."""
    name_counts = Counter(opening.key for opening in found.values())
    plausible = {at for at in own if own[at] > 1}
    recurring = {at for at in plausible if name_counts[found[at].key] > 1}
    convincing = recurring | {at for at in own if is_clear and own[at] >= _LIKELY_POINTS}
    below_lone_names = {at + 1 for at in convincing if not found[at].rest}
    share, turn_starts = share_of_turns(convincing, rows, inside_turns=below_lone_names)
    # Names are told apart by their last word, so that `He said:` and `She said:` are not two speakers.
    has_one_name = len({found[at].key.split()[-1] for at in plausible}) == 1
    form_points = (share >= SOME_TURNS) + (share >= _MOST_TURNS) - has_one_name

    # Long turns make the share small. So a clear form also earns a point if the first row has a strong opening, or if
    # two names or one code recur.
    surplus_by_name = {found[at].key: max(0, own[at] - _LIKELY_POINTS) for at in recurring}
    if is_clear and (own.get(0, 0) > _LIKELY_POINTS or sum(surplus_by_name.values()) > 1):
        form_points = max(form_points, 1)
    if form_points <= 0:
        return {}

    # Once two speakers take turns, a single `Listen:` below a wrapped line more likely goes on with that turn.
    if len(surplus_by_name) > 1:
        inside_paragraphs = {at for at, row in enumerate(rows[1:], 1) if row.continues}
        turn_starts -= inside_paragraphs - recurring - {at + 1 for at in convincing}
    return {at: own[at] + (form_points if at in turn_starts else 1) for at in own}


def _name_points(opening: Opening, name_counts: Counter[str], word_counts: Counter[str], has_length_marks: bool) -> int:
    """Gives two for a code such as `INT`, `Q.` or `speaker 1`, one for `Ana`, and one less if the name may be said."""
    name, form, count = opening.name, opening.form, name_counts[opening.key]
    may_be_code = len(name) > 1 or (form in ("colon", "full stop") and len(name_counts) > 1)  # Unlike the word `I`.
    if _NUMBERED_NAME.fullmatch(name) or (name.isupper() and not opening.rest.isupper() and may_be_code):
        return 2
    if (form.startswith("space") and not opening.rest[:1].isupper()) or (count == 1 and name.isdigit()):
        return 0
    count_as_word = word_counts[name.lower()] - count * (name == name.lower())
    is_also_word = count_as_word >= count**opening.points  # The stronger the mark, the more such uses it takes.
    if form == "full stop":  # `Yes.` recurs too, so a role in a play must be frequent, and never be a word.
        return 1 + (count > max(FEWEST_FOR_A_PATTERN, SOME_TURNS * name_counts.total()) and not is_also_word)
    words = name.split()
    is_capitalised = not any(word[0].islower() for word in (words if count == 1 else (words[0], words[-1])))
    ends_with_label = name_counts[fold(words[-1])] > count  # As `Yes. Ana:` does.
    return is_capitalised - (is_also_word or ends_with_label or (form == "colon" and has_length_marks))


def _may_head_monologue(first: Opening, row_count: int) -> bool:
    """Rules out a syllable such as `Ka:`, and the `Note:` that begins a text of one or two lines."""
    return first.name.istitle() and len(first.name) > 2 and (row_count >= FEWEST_FOR_A_PATTERN or not first.rest)


def _has_text_below(at: int, lone_names: dict[int, str], row_count: int) -> bool:
    """Whether a name alone on its row heads a turn, and is no entry in a word list or refrain that ends a song."""
    name = lone_names[at]
    is_in_list = at + 1 in lone_names and lone_names[at + 1].count(" ") <= name.count(" ")
    return not is_in_list and lone_names.get(row_count - 1) != name


def share_of_turns(
    numbers: Set[int], rows: Sequence[Row], inside_turns: Set[int] = frozenset()
) -> tuple[float, set[int]]:
    """Measures how well the rows with these numbers agree with the starts of turns, and returns those starts too.

    A file's turns may be its lines, its sentences or its paragraphs. The kind with the best Jaccard index counts.
    """
    paragraphs = {at for at, row in enumerate(rows) if not row.continues}
    sentences = paragraphs | {at for at, above in enumerate(rows[:-1], 1) if ends_sentence(above.text)}
    lines = set(range(len(rows)))
    kinds = [starts - inside_turns for starts in (lines, sentences, paragraphs) if len(starts & numbers) > 1]
    return max(((len(starts & numbers) / len(starts | numbers), starts) for starts in kinds), default=(0, set()))
