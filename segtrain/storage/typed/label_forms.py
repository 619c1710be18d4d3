"""Speakers' labels that are not typed as `Name:` at the start of a line."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from segtrain.storage.typed import labels
from segtrain.storage.typed.rows import Row

_NAME = r"([^\W\d_]\w{0,19}(?: \w{1,20})?)"
_OTHER_FORMS = [re.compile(rf"\s*{form}\s+(?=\S)") for form in (rf"{_NAME}\.", rf"{_NAME} [-–—]", rf"\[{_NAME}\]:?")]
_FEWEST_TURNS = 4
_AFTER_SENTENCE = re.compile(rf"(?<=[.?!…\])])\s+(?={_NAME}: )")


def with_colons(lines: list[str], chosen: Sequence[str] | None) -> list[str]:
    """From `Q.`, `Ana -` or `[Ana]`. Speech begins in these ways too, so most lines must, with names that recur."""
    line_count = sum(1 for line in lines if line.strip())
    for form in _OTHER_FORMS:
        matches = list(map(form.match, lines))
        counts = Counter(match[1] for match in matches if match)
        recurring = [count for count in counts.values() if count > 1]
        is_habit = len(recurring) > 1 and sum(recurring) >= max(_FEWEST_TURNS, 2 * line_count / 3)
        if not counts or (chosen is None and not is_habit):
            continue
        rewritten = [f"{match[1]}: {line[match.end() :]}" if match else line for line, match in zip(lines, matches)]
        speakers = labels.speakers_among(rewritten, chosen)
        lines = [new if labels.split_off(new, speakers) else old for old, new in zip(lines, rewritten)]
    return lines


def at_inner_labels(rows: Sequence[Row], chosen: Sequence[str] | None) -> list[Row]:
    """Divides a labelled paragraph where a sentence ends and a speaker's label follows."""
    speakers = labels.speakers_among([row.text for row in rows], chosen)
    if not speakers:
        return list(rows)
    inner_counts = Counter(name for row in rows for name in _AFTER_SENTENCE.findall(row.text))
    only_inner = {name for name, count in inner_counts.items() if count > 1 and len(name) > 1 and name.isupper()}
    divided = []
    for row in rows:
        start = 0
        for match in _AFTER_SENTENCE.finditer(row.text):
            if labels.split_off(f"{match[1]}: ", speakers) or (chosen is None and match[1] in only_inner):
                divided.append(replace(row, text=row.text[start : match.start()]))
                start = match.end()
        divided.append(replace(row, text=row.text[start:]) if start else row)
    return divided
