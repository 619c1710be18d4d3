"""Finds the voice of espeak-ng for a language tag."""

import difflib
import re

from segtrain.base.errors import SegtrainError
from segtrain.text.languages.espeak import Voice, voices

# ISO 639-3 codes of languages that BCP 47 knows by two letters.
_TWO_LETTER_CODES = dict(
    pair.split(":")
    for pair in """
    afr:af amh:am ara:ar arg:an asm:as aze:az bak:ba bel:be ben:bn bos:bs bul:bg cat:ca ces:cs chv:cv cym:cy dan:da
    deu:de ell:el eng:en epo:eo est:et eus:eu fao:fo fas:fa fin:fi fra:fr gla:gd gle:ga grn:gn guj:gu hat:ht heb:he
    hin:hi hrv:hr hun:hu hye:hy ido:io ina:ia ind:id isl:is ita:it jpn:ja kal:kl kan:kn kat:ka kaz:kk kir:ky kor:ko
    kur:ku lat:la lav:lv lit:lt ltz:lb mal:ml mar:mr mkd:mk mlt:mt mri:mi msa:ms mya:my nep:ne nld:nl nob:nb nor:no
    ori:or orm:om pan:pa pol:pl por:pt que:qu ron:ro rus:ru sin:si slk:sk slv:sl snd:sd spa:es sqi:sq srp:sr swa:sw
    swe:sv tam:ta tat:tt tel:te tha:th tsn:tn tuk:tk tur:tr uig:ug ukr:uk urd:ur uzb:uz vie:vi zho:zh
    """.split()  # noqa: SIM905
)
# Tags for which the program has no voice of that name, or not the best one. The first match counts.
_PREFERRED = {
    r"en(-(us|ca|ph))?": "en-us",
    r"en-(au|ie|in|nz|uk|za)": "en-gb",
    r"es-(?!es)[a-z]{2}": "es-419",
    r"zh(-han[st])?-(hk|mo)|zh-yue.*": "yue",
    r"(zh|cmn)(-.*)?": "cmn-latn-pinyin",  # The plain voice turns characters into pinyin, and reads that as English.
}


class UnknownLanguageError(SegtrainError):
    """A language that espeak-ng has no voice for."""


def primary_language(tag: str) -> str:
    """The language without its region or script, in two letters if it has such a code: `de` for deu-AT."""
    return _subtags(tag)[0]


def _subtags(tag: str) -> list[str]:
    language, *others = tag.strip().lower().replace("_", "-").split("-")
    return [_TWO_LETTER_CODES.get(language, language), *others]


def voice_for(tag: str) -> Voice:
    """Gives the voice for the tag, or else for as much of its start as has one: German for de-AT."""
    parts = _subtags(tag)
    for length in range(len(parts), 0, -1):
        start = "-".join(parts[:length])
        preferred = next((name for pattern, name in _PREFERRED.items() if re.fullmatch(pattern, start)), start)
        if voice := _voice_named(preferred) or _voice_named(start):
            return voice
    raise UnknownLanguageError(
        f"espeak-ng has no voice for the language {tag!r}.{_suggestion(tag)} "
        "Give a tag that `espeak-ng --voices` lists, or leave the language out."
    )


def _voice_named(tag: str) -> Voice | None:
    # Of the two Cantonese voices, the later one reads Jyutping too.
    if named := [voice for voice in voices() if voice.tag == tag]:
        return named[-1]
    serving = [voice for voice in voices() if tag in voice.other_tags]
    return min(serving, key=lambda voice: voice.other_tags[tag], default=None)


def _suggestion(name: str) -> str:
    tags: dict[str, str] = {}
    for voice in voices():
        language, *details = re.findall(r"[^\W_]+", voice.name.lower())
        tags.setdefault(language, voice.tag.split("-")[0])
        for detail in details:
            tags.setdefault(f" {detail}", voice.tag)  # The space makes it a worse match than a language's own name.
    nearest = difflib.get_close_matches(name.lower(), tags, n=1, cutoff=0.85)
    return f" Did you mean {tags[nearest[0]]}?" if nearest else ""
