"""Writes out the ways to read a token with digits. CLDR's rules, through unicode-rbnf, have the forms of numbers.

What they lack stays in digits or symbols, which espeak-ng reads in its own way.
"""

import functools
import itertools
import re
import unicodedata
from collections.abc import Sequence

from segtrain.base import limits

_LONGEST_CARDINAL = 15  # In digits.
_YEARS = range(1100, 2100)
_RULE_FILES = {"cmn": "zh", "nb": "no", "pt": "pt_PT", "pt-br": "pt", "fr-be": "fr_BE", "fr-ch": "fr_CH"}
_CHINESE = ("cmn", "yue")
_WITH_DECIMAL_POINT = ("en", "bn", "ga", "he", "hi", "ja", "ko", "ms", "mt", "pa", "sw", "ta", "te", "th", "ur")
_POINT = {"en": "point", "cmn": "点", "yue": "點"}
_RANGE = {"en": "to", "de": "bis", "nl": "tot", "fr": "à", "es": "a", "it": "a", "pt": "a", "cmn": "到", "yue": "至"}
_DECADE_ENDINGS = ("s", "'s", "er", "ern")
_ENGLISH_MONEY = {
    "$": ("dollar", "cent", "cents"),
    "€": ("euro", "cent", "cents"),
    "£": ("pound", "penny", "pence"),
}

_NUMBER = r"\d+(?:[.,']\d+)*"
_CURRENCY = "[$¢-¥₠-⃀]"
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:([.,'])\d{3}(?:\1\d{3})*|(?:,\d\d)+,\d{3})")


class NumberReader:
    """Reads numbers in one language. Every method gives texts, the likeliest first."""

    def __init__(self, tag: str) -> None:
        from unicode_rbnf import RbnfEngine

        self._language = tag.split("-")[0]
        self._is_english = self._language == "en"
        rules = _RULE_FILES.get(tag) or _RULE_FILES.get(self._language, self._language)
        self._engine = RbnfEngine.for_language(rules) if rules in RbnfEngine.get_supported_languages() else None
        self._forms = functools.lru_cache(maxsize=2**12)(self._spell_out)

    def readings(self, word: str, before_period: bool = False) -> list[str]:
        """Reads a word that has no punctuation around it. In many languages, a period after it makes an ordinal."""
        word = re.sub(r"\d", lambda digit: str(unicodedata.digit(digit[0])), word)
        word = re.sub(r"(?<=\d) (?=\d{3}(?!\d))", "'", word)  # A no-break space between thousands.
        if len(word) > limits.NUMBER_CHARACTERS:
            return []
        readings = self._money(word) or self._time(word) or self._with_ending(word) or self._in_parts(word)
        if before_period and word.isdecimal() and not self._is_english:
            readings[1:1] = self._forms(word, "ordinal")
        return list(dict.fromkeys(readings))[: limits.NUMBER_VARIANTS]

    def roman_readings(self, word: str) -> list[str]:
        """Reads a Roman numeral up to XXXIX, as in the names of kings and centuries."""
        if len(word) < 2 or not re.fullmatch("X{0,3}(I[XV]|V?I{0,3})", word):
            return []
        digits = str(
            10 * word.count("X") + 5 * word.count("V") + (-1 if word[-2:] in ("IV", "IX") else word.count("I"))
        )
        ordinals = self._forms(digits, "ordinal")[:3]
        return [self._plain(digits), *ordinals, *([f"the {ordinals[0]}"] if self._is_english else [])]

    def _spell_out(self, digits: str, kind: str) -> list[str]:
        """Gives a number's forms by all rule sets of a kind, such as those for each gender and case."""
        from unicode_rbnf.engine import RbnfError

        if self._engine is None or len(digits) > _LONGEST_CARDINAL:
            return []
        forms = []
        for name, rules in self._engine.rulesets.items():
            if re.fullmatch(f"spellout-{kind}(?!-(financial|days|year|latn))(-.*)?", name) and not rules.is_private:
                try:
                    form = self._engine.format_number(int(digits), ruleset_names=[name]).text
                except (RbnfError, RecursionError):
                    continue
                forms.append(form.replace("〇", "零").replace("-", " "))
        return list(dict.fromkeys(filter(None, forms)))

    def _cardinals(self, digits: str) -> list[str]:
        forms = self._forms(digits, "numbering") + self._forms(digits, "cardinal") or [digits]
        if self._is_english:
            forms += [re.sub("^one (?=hundred|thousand|.illion)", "a ", form) for form in forms]
        return list(dict.fromkeys(forms))

    def _plain(self, digits: str) -> str:
        return self._cardinals(digits)[0]

    def _digit_by_digit(self, digits: str) -> list[str]:
        reading = " ".join(map(self._plain, digits))
        if self._language == "cmn":
            return [reading, reading.replace("一", "幺")]
        return [reading, reading.replace("zero", "oh")] if self._is_english else [reading]

    def _pair(self, digits: str) -> str:
        return self._digit_by_digit(digits)[-1] if digits[0] == "0" else self._plain(digits)

    def _whole(self, digits: str) -> list[str]:
        """Reads a run of digits as a year, an amount, a code or pairs."""
        singly = self._digit_by_digit(digits)
        if len(digits) > _LONGEST_CARDINAL:
            return singly
        usual, *inflected = self._cardinals(digits)
        if len(digits) == 1:
            return [usual, *singly, *inflected]
        pairs = " ".join(map(self._pair, re.findall(r"\d\d?(?=(?:\d\d)*$)", digits)))
        readings = [*singly, usual, pairs] if digits[0] == "0" or len(digits) > 6 else [usual, pairs, *singly]
        if len(digits) == 4 and int(digits) in _YEARS:
            # The Chinese rules for years lose their zeros.
            readings[:0] = singly[:1] if self._language in _CHINESE else self._forms(digits, "numbering-year")
        if self._is_english and len(digits) == 4 and "0" not in digits[:2]:
            hundreds = f"{self._plain(digits[:2])} hundred"
            rest = self._plain(digits[2:])
            inflected += [hundreds] if digits[2:] == "00" else [f"{hundreds} and {rest}", f"{hundreds} {rest}"]
        return list(dict.fromkeys(readings + inflected))

    def _number(self, number: str) -> list[str]:
        """Reads digits with separators. `1,250` may be whole or decimal, and the language's own convention leads."""
        if number.isdecimal():
            return self._whole(number)
        as_whole = self._cardinals(_digits(number)) if _GROUPED.fullmatch(number) else []
        whole, separator, fraction = re.split(r"([.,'])(?=\d+$)", number)
        is_decimal = separator not in whole and (whole.isdecimal() or _GROUPED.fullmatch(whole))
        if not is_decimal:
            return as_whole or _combined([self._whole(part) for part in re.findall(r"\d+", number)])
        own_separator = "." if self._language in (*_WITH_DECIMAL_POINT, *_CHINESE) else ","
        wholes = self._cardinals(_digits(whole))
        fractions = [*self._digit_by_digit(fraction), self._pair(fraction)]
        if point := _POINT.get(self._language):
            wholes += ["", "oh", "nought"] if self._is_english and whole == "0" else []
            as_decimal = _combined([wholes, [point], fractions])
        else:
            as_decimal = [f"{_digits(whole)}{mark}{fraction}" for mark in (own_separator, separator)]
        as_decimal.append(f"{wholes[0]} {fractions[-1]}")
        return as_decimal + as_whole if separator == own_separator else as_whole + as_decimal

    def _money(self, word: str) -> list[str]:
        match = re.fullmatch(f"{_CURRENCY}({_NUMBER})|({_NUMBER}){_CURRENCY}", word)
        if not match:
            return []
        amount = match[1] or match[2]
        symbol = word.replace(amount, "")
        whole, cents = amount, ""
        if re.search(r"[.,]\d\d$", amount):
            whole, cents = amount[:-3], amount[-2:]
        names, cent_name = [symbol], "cent"
        if self._is_english and symbol in _ENGLISH_MONEY:
            name, one_cent, many_cents = _ENGLISH_MONEY[symbol]
            names = [name] if whole == "1" else [f"{name}s", name]
            cent_name = one_cent if cents == "01" else many_cents
        wholes = self._cardinals(whole) + self._whole(whole) if whole.isdecimal() else self._number(whole)
        if cents in ("", "00"):
            return _combined([wholes, [*names, ""]])
        small = self._plain(cents)
        endings = [f"{names[0]} {small}", self._pair(cents), f"{names[0]} {small} {cent_name}"]
        if self._is_english:
            endings.insert(1, f"{names[0]} and {small} {cent_name}")
        cents_alone = [f"{small} {cent_name}"] if whole == "0" else []
        return cents_alone + _combined([wholes, endings]) + _combined([self._number(amount)[:1], names[:1]])

    def _time(self, word: str) -> list[str]:
        if not re.fullmatch(r"([01]?\d|2[0-4]):[0-5]\d", word):
            return []
        hours, minutes = word.split(":")
        spoken_hours = [self._plain(hours), self._plain(str(int(hours) % 12 or 12))]
        if minutes == "00":
            endings = ["o'clock", "", "hundred"] if self._is_english else [""]
        else:
            endings = [self._pair(minutes), self._plain(minutes)]
        # Some voices know the word that goes between the two, such as the German Uhr.
        return _combined([spoken_hours, endings]) + ([] if self._is_english else [word])

    def _with_ending(self, word: str) -> list[str]:
        """Reads `3rd`, `1er` or `5-го` as the forms that end so, and `1990s` as a decade."""
        match = re.fullmatch(rf"({_NUMBER})[-:.]?('?[^\W\d]+)", word.lower())
        if not match or not (match[1].isdecimal() or _GROUPED.fullmatch(match[1])):
            return []
        digits, ending = _digits(match[1]), unicodedata.normalize("NFKC", match[2])
        if digits.endswith("0") and ending in _DECADE_ENDINGS:
            stems = self._forms(digits, "numbering-year") + self._cardinals(digits)
            return [(stem + ending.lstrip("'")).replace("tys", "ties") for stem in stems]
        forms = [form for form in self._forms(digits, "ordinal") + self._cardinals(digits) if form.endswith(ending)]
        # One letter may well be a unit or a label, as in `5m`.
        return forms + self._in_parts(word) if len(ending) == 1 else forms

    def _in_parts(self, word: str) -> list[str]:
        """Reads the numbers, letters and symbols of `B12`, `12%` or `555-1234` one after another."""
        if self._language in _CHINESE and word.endswith("%"):
            word = "百分之" + word[:-1]
        word = re.sub(f"^({_CURRENCY})(.+)", r"\2 \1", word)
        parts = re.findall(rf"{_NUMBER}|^-(?=\d)|[^\d\s:/.,-]+", word)
        if parts[0] == "-":
            return [word, *self._in_parts(word[1:])]
        choices = [self._number(part) if part[0].isdecimal() else [part, *spelt_out(part)] for part in parts]
        readings = _combined(choices)
        is_telephone = re.fullmatch(r"\d{3}-\d{4}|\d+(-\d+){2,}", word)
        if re.fullmatch(r"\d+(-\d+)+", word):
            singly = self._digit_by_digit(_digits(word))
            readings = singly + readings if is_telephone else readings[:1] + singly + readings[1:]
        if self._language in _RANGE and re.fullmatch(rf"{_NUMBER}-{_NUMBER}\D*", word):
            place = 2 if is_telephone else 0
            readings[place:place] = _combined([choices[0], [_RANGE[self._language]], *choices[1:]])[:3]
        if re.fullmatch(r"\d/\d\d?", word):
            ordinals = self._forms(parts[1], "ordinal")[:1]
            if self._is_english:
                name = {"2": "half", "4": "quarter"}.get(parts[1], ordinals[0])
                ordinals = [name if parts[0] == "1" else f"{name}s"]
            readings[:0] = _combined([choices[0], ordinals])
        return readings


def spelt_out(word: str) -> list[str]:
    """Reads a short word in capitals letter by letter. The commas keep a letter from being taken for a word."""
    return [", ".join(word)] if word.isalpha() and word.isupper() and len(word) <= limits.SPELT_LETTERS else []


def _digits(number: str) -> str:
    return re.sub(r"\D", "", number)


def _combined(choices: Sequence[Sequence[str]]) -> list[str]:
    """Joins one choice for each part, and keeps the combinations that stray least from the first choices."""
    best: list[tuple[int, str]] = [(0, "")]
    for options in choices:
        pairs = itertools.product(best, enumerate(dict.fromkeys(options)))
        joined = [(cost + rank, f"{start} {option}".strip()) for (cost, start), (rank, option) in pairs]
        best = sorted(joined, key=lambda entry: entry[0])[: limits.NUMBER_VARIANTS]
    return [text for _, text in best]
