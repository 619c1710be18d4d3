"""The untranscribed speech inside an utterance, whose places only its reason for doubt records."""

import re

from segtrain.base.records import Interval

_FINDING = re.compile(r"(?:^|; )unexplained speech ([^;]*)")
_PLACE = re.compile(r"from ([\d.]+) to ([\d.]+) s")


def unexplained_in(reason: str) -> list[Interval]:
    """The reverse of `wholes.unexplained_reason`."""
    places = _PLACE.findall(" ".join(_FINDING.findall(reason)))
    return [Interval(float(start), float(end)) for start, end in places]
