"""Divides what is said into tokens: words, comments, and the characters of a script without spaces."""

import itertools
import re
import statistics
from collections.abc import Collection, Sequence

from segtrain.base import limits
from segtrain.base.read_report import ReadReport
from segtrain.base.records import Line
from segtrain.base.settings import CorpusSettings
from segtrain.text import scripts
from segtrain.text.tokens import has_tone_digits, is_comment, is_event
from segtrain.text.transcripts.rows import Row, between_spaces

_BRACKETS = r"\[[^\[\]]{1,400}\]|<[^<>\s][^<>]{0,400}>|\{[^{}]{1,400}\}|\(\([^()]{1,400}\)\)|【[^【】]{1,400}】"
_PARENTHESES = r"[(（][^()（）]{1,400}[)）]"
_TRAILING = "[.,;!?。，；！？]{0,3}"
_IN_BRACKETS = re.compile(f"(?:{_BRACKETS}){_TRAILING}")
_IN_BRACKETS_OR_PARENTHESES = re.compile(f"(?:{_BRACKETS}|{_PARENTHESES}){_TRAILING}")
_CLOSING_A_TURN = re.compile(r"(?P<inside_sentence>[\w,] )?(?P<overlap>\[[^\[\]]{1,400}\])\S*( \S+){0,3}$")
_OPENING_A_TURN = re.compile(r"(?P<overlap>\[[^\[\]]{1,400}\])\W*(?P<next>\w?)")
# A dash or an ellipsis stays with the word before it.
_BETWEEN_WORDS = re.compile(r"[^\W_][^\w\s]{0,3}?(?:[—–―…]|--|\.\.\.)[-—–―….]{0,9}[”’»)?!,]?(?=[^\w\s]{0,2}\w)")

# Ethiopic's word space and Tibetan's dot between syllables are part of the script, and so stay with their word.
_AFTER_OWN_SEPARATOR = re.compile("(?<=[፡་])(?=\\w)")
_SEPARATOR_IN_SPACED_TEXT = re.compile("[\u200b\ufeff፡་]")
_TYPED_SEPARATORS = re.compile("[\u200b|｜/／]")
_WORD_CLUSTERS = 4  # With more between two separators, those part phrases,
_SEPARATORS_OF_A_HABIT = 4  # unless a line has this many
_LONG_WORD_CLUSTERS = 7  # and no more than this lies between them.
_LONGEST_WORD_LETTERS = 32
_FEWEST_BRACKETED_LETTERS = 60  # For them to be taken as speech.


def tokenised(rows: Sequence[Row], settings: CorpusSettings, report: ReadReport) -> list[Line]:
    """A line for each row that has a token."""
    by_row = [row.words for row in rows]
    if not settings.verbatim and not settings.one_word:
        by_row = _with_comments(rows, report) if settings.comments else by_row
        by_row = [[word for token in tokens for word in _at_dashes(token)] for tokens in by_row]
        by_row = _with_unspaced_divided(by_row, settings, report)
    _note_tone_digits([token for tokens in by_row for token in tokens], report)
    return [Line(tuple(tokens), row.speaker, row.start, row.end) for row, tokens in zip(rows, by_row) if tokens]


def _with_comments(rows: Sequence[Row], report: ReadReport) -> list[list[str]]:
    """Prose says what it has in parentheses. Among turns, or as a line of its own, that is a comment."""
    has_turns = any(row.speaker or row.start is not None for row in rows)
    overlaps = _overlaps(rows, report)
    by_row = []
    for number, row in enumerate(rows):
        is_aside = has_turns or (len(rows) > 1 and re.fullmatch(_PARENTHESES, row.text.strip()))
        comment = _IN_BRACKETS_OR_PARENTHESES if is_aside else _IN_BRACKETS
        by_row.append(_split_around(comment, " ".join(row.words), overlaps.get(number, ())))

    comments = [token for tokens in by_row for token in tokens if is_comment(token)]
    letter_count = sum(sum(map(str.isalpha, row.text)) for row in rows)
    commented_count = sum(map(str.isalpha, "".join(comments)))
    is_most = commented_count > max(letter_count / 2, _FEWEST_BRACKETED_LETTERS)
    if is_most or commented_count == letter_count:  # Phoneticians put speech itself in brackets.
        return [row.words for row in rows]
    report.note("comments, each one event (corpus.comments=false makes them words)", *comments)
    return by_row


def _overlaps(rows: Sequence[Row], report: ReadReport) -> dict[int, list[int]]:
    """By row, where those brackets begin that mark what two speakers say at once.

    They end one turn and begin the next. Unlike comments, they are parts of the sentences around them.
    """
    overlaps: dict[int, list[int]] = {}
    for number, (row, reply) in enumerate(itertools.pairwise(rows)):
        second = _OPENING_A_TURN.match(" ".join(reply.words)) if row.speaker != reply.speaker else None
        first = _CLOSING_A_TURN.search(" ".join(row.words)) if second else None
        if not first or not second or first["overlap"] == second["overlap"]:
            continue
        are_phrases = " " in first["overlap"] and " " in second["overlap"]
        signs = [first["inside_sentence"], not second["next"].isupper(), are_phrases]
        if sum(map(bool, signs)) >= 2:
            overlaps.setdefault(number, []).append(first.start("overlap"))
            overlaps.setdefault(number + 1, []).append(0)
            phrases = [match["overlap"] for match in (first, second) if " " in match["overlap"]]
            report.note("brackets across two turns, read as overlapping speech", *phrases)
    return overlaps


def _at_dashes(token: str) -> list[str]:
    """`dawn—The` is two words, and `self-made` one."""
    if token.isalpha() or is_event(token):
        return [token]
    cuts = [match.end() for match in _BETWEEN_WORDS.finditer(token)]
    return [token[start:stop] for start, stop in itertools.pairwise([0, *cuts, len(token)])]


def _split_around(comment: re.Pattern[str], text: str, spoken_at: Collection[int]) -> list[str]:
    """Brackets without a space inside stay with what they touch, as in `be[cause]`, except in an unspaced script."""
    tokens = []
    position = 0
    for match in comment.finditer(text):
        with_neighbours = text[max(0, match.start() - 1) : match.end() + 1]
        if match.start() not in spoken_at and (" " in match[0] or scripts.is_unspaced(with_neighbours)):
            tokens += [*text[position : match.start()].split(), match[0]]
            position = match.end()
    return tokens + text[position:].split()


def _with_unspaced_divided(by_row: list[list[str]], settings: CorpusSettings, report: ReadReport) -> list[list[str]]:
    lacks_all_spaces = settings.words == "auto" and _lacks_all_spaces(by_row)
    any_script = settings.words == "characters" or lacks_all_spaces
    whole = " ".join(token for tokens in by_row for token in tokens)
    if not any_script and not scripts.is_unspaced(whole) and not _SEPARATOR_IN_SPACED_TEXT.search(whole):
        return by_row
    by_row = [[word for token in tokens for word in _at_separators(token)] for tokens in by_row]

    def divided(token: str) -> list[str]:
        may_divide = (any_script or scripts.is_unspaced(token)) and not is_event(token)
        return scripts.clusters(token, lacks_all_spaces or not scripts.is_unspaced(token)) if may_divide else [token]

    if settings.words == "spaced" or (not any_script and _separators_part_words(by_row)):
        return by_row
    characters = [[cluster for token in tokens for cluster in divided(token)] for tokens in by_row]
    if characters != by_row:
        first_row = next(tokens for tokens, before in zip(characters, by_row) if tokens != before)
        topic = "text without spaces, timed by character (corpus.words=spaced keeps it whole)"
        report.note(topic, " ".join(first_row[:5]))
    return characters


def _lacks_all_spaces(by_row: list[list[str]]) -> bool:
    """Of a script that usually has them: each line is one token, which is longer than words are."""
    tokens = [token for tokens in by_row for token in tokens if not is_event(token)]
    if not 0 < len(tokens) <= len(by_row) or any(len(_at_separators(token)) > 1 for token in tokens):
        return False
    if any(scripts.is_unspaced(token) or len(token) > limits.TOKEN_CHARACTERS for token in tokens):
        return False
    return statistics.median(sum(map(str.isalpha, token)) for token in tokens) > _LONGEST_WORD_LETTERS


def _at_separators(token: str) -> list[str]:
    if is_event(token):
        return [token]
    separators = _TYPED_SEPARATORS if scripts.is_unspaced(token) else re.compile("\u200b")
    words = [word for part in separators.split(token) for word in _AFTER_OWN_SEPARATOR.split(part)]
    return between_spaces(" ".join(words))


def _separators_part_words(by_row: list[list[str]]) -> bool:
    """And not phrases or sentences, as spaces do in Thai and in Chinese subtitles."""
    lengths_by_row = [
        [len(scripts.clusters(token)) for token in tokens if scripts.is_unspaced(token) and not is_event(token)]
        for tokens in by_row
    ]
    lengths = [length for of_row in lengths_by_row for length in of_row]
    row_count = sum(map(bool, lengths_by_row))
    separator_count = len(lengths) - row_count
    if not lengths or separator_count < row_count / 2:
        return False
    is_habit = separator_count >= _SEPARATORS_OF_A_HABIT * row_count
    return statistics.mean(lengths) <= (_LONG_WORD_CLUSTERS if is_habit else _WORD_CLUSTERS)


def _note_tone_digits(tokens: Sequence[str], report: ReadReport) -> None:
    with_tones = [
        token for token in tokens if has_tone_digits(token) and not is_event(token) and not scripts.is_unspaced(token)
    ]
    report.note("digits read as tones (unless text.tone_digits=false)", *with_tones[:3])
