"""Praat's TextGrid, in its long and short text forms."""

import re
from collections.abc import Iterator, Sequence

from segtrain.base.errors import SegtrainError
from segtrain.base.records import Span, Tier
from segtrain.storage.files import parse_number

# Both forms are the same strings and free-standing numbers; the long one only adds words between them.
_TOKEN = re.compile(r'"((?:[^"]++|"")*+)"|!.*|\[\s*+\d*+\s*+\]|([^\s"=!\[]++)')
_NUMBER = re.compile(r"[-+]?(\d++[.,]?\d*+|\.\d++)([eE][-+]?\d++)?")


def parse_textgrid(text: str, name: str) -> list[Tier]:
    """Every interval and point, the empty ones too."""
    tokens = _tokens(text, name)

    def take(kind: type) -> str | float:
        value, position = next(tokens, (None, len(text)))
        if value is None or not isinstance(value, kind):
            line, wanted = text.count("\n", 0, position) + 1, "a quoted text" if kind is str else "a number"
            raise SegtrainError(
                f"{name}:{line}: expected {wanted}, so it is cut short or damaged; save it again in Praat"
            )
        return value

    if [next(tokens, ("",))[0] for _ in range(2)] not in (["ooTextFile", "TextGrid"], ["ooTextFile short", "TextGrid"]):
        raise SegtrainError(f"{name}: it is not a TextGrid; in Praat, use Save as text file")
    take(float), take(float)
    tiers = []
    for _ in range(0 if "<absent>" in text[:200] else int(take(float))):
        points, label, _, _ = take(str) == "TextTier", str(take(str)), take(float), take(float)
        spans = []
        for _ in range(int(take(float))):
            start = float(take(float))
            end = start if points else float(take(float))
            spans.append(Span(str(take(str)), start, end))
        tiers.append(Tier(label, spans, points))
    if next(tokens, None):
        raise SegtrainError(f"{name}: it holds more than its sizes declare; correct them, or save it again in Praat")
    return tiers


def _tokens(text: str, name: str) -> Iterator[tuple[str | float, int]]:
    for match in _TOKEN.finditer(text):
        if match[1] is not None:
            yield match[1].replace('""', '"'), match.start()
        elif match[2] and _NUMBER.fullmatch(match[2]):
            yield parse_number(match[2], name), match.start()


def format_textgrid(tiers: Sequence[Tier], seconds: float) -> str:
    """The long form. Every interval tier covers 0 to `seconds` exactly."""
    extent = ["xmin = 0", f"xmax = {seconds!r}"]
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *extent]
    lines += ["tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for number, tier in enumerate(tiers, 1):
        kind, noun = ("TextTier", "points") if tier.points else ("IntervalTier", "intervals")
        spans = tier.spans if tier.points else _tiled(tier.spans, seconds)
        head = [f'class = "{kind}"', f"name = {_quoted(tier.name)}", *extent, f"{noun}: size = {len(spans)}"]
        lines += [f"    item [{number}]:", *(" " * 8 + line for line in head)]
        for index, span in enumerate(spans, 1):
            fields = [f"xmin = {span.start!r}", f"xmax = {span.end!r}", f"text = {_quoted(span.label)}"]
            if tier.points:
                fields = [f"number = {span.start!r}", f"mark = {_quoted(span.label)}"]
            lines += [f"        {noun} [{index}]:", *(" " * 12 + field for field in fields)]
    return "\n".join(lines) + "\n"


def _quoted(label: str) -> str:
    return '"' + label.replace('"', '""') + '"'


def _tiled(spans: Sequence[Span], seconds: float) -> list[Span]:
    """Praat allows no gap, overlap or zero length. The label of a span that has no room joins its neighbour's."""
    tiles: list[Span] = []
    reached, homeless = 0.0, []
    for span in sorted(spans, key=lambda span: span.start):
        start, end = max(span.start, reached), min(span.end, seconds)
        if end <= start:
            homeless.append(span.label)
            continue
        if start > reached:
            tiles.append(Span("", reached, start))
        tiles.append(Span(" ".join(filter(None, [*homeless, span.label])), start, end))
        reached, homeless = end, []
    if reached < seconds:
        tiles.append(Span("", reached, seconds))
    tiles[-1] = Span(" ".join(filter(None, [tiles[-1].label, *homeless])), tiles[-1].start, seconds)
    return tiles
