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
# Separators divide words, and not phrases, if they stand at most this many characters apart on average.
_WORD_CLUSTERS = 4
_LONG_WORD_CLUSTERS = 7  # This limit holds instead where lines have many separators.
_MANY_SEPARATORS = 4
_LONGEST_WORD_LETTERS = 32
_FEWEST_BRACKETED_LETTERS = 60  # With fewer, brackets stay comments even if they hold most of the text.


def tokenised(rows: Sequence[Row], settings: CorpusSettings, report: ReadReport) -> list[Line]:
    """Gives a line for each row that has a token."""
    by_row = [row.words for row in rows]
    if not settings.verbatim and not settings.one_word:
        by_row = _with_comments(rows, report) if settings.comments else by_row
        by_row = [[word for token in tokens for word in _split_at_dashes(token)] for tokens in by_row]
        by_row = _with_unspaced_divided(by_row, settings, report)
    with_digits = filter(has_tone_digits, itertools.chain(*by_row))
    with_tones = [token for token in with_digits if not is_event(token) and not scripts.is_unspaced(token)]
    report.note("digits read as tones (unless text.tone_digits=false)", *with_tones[:3])
    return [Line(tuple(tokens), row.speaker, row.start, row.end) for row, tokens in zip(rows, by_row) if tokens]


def _with_comments(rows: Sequence[Row], report: ReadReport) -> list[list[str]]:
    """Splits the rows at spaces, but keeps a comment such as `[door slams]` as one token.

    Parentheses in prose hold speech. They hold a comment only among turns, or as a line of their own.
    """
    has_turns = any(row.speaker or row.start is not None for row in rows)
    overlaps = _overlap_brackets(rows, report)
    by_row = []
    for number, row in enumerate(rows):
        may_use_parentheses = has_turns or (len(rows) > 1 and re.fullmatch(_PARENTHESES, row.text.strip()))
        comment = _IN_BRACKETS_OR_PARENTHESES if may_use_parentheses else _IN_BRACKETS
        by_row.append(_split_around(comment, " ".join(row.words), overlaps.get(number, ())))

    comments = [token for tokens in by_row for token in tokens if is_comment(token)]
    letter_count = sum(sum(map(str.isalpha, row.text)) for row in rows)
    commented_count = sum(map(str.isalpha, "".join(comments)))
    is_most = commented_count > max(letter_count / 2, _FEWEST_BRACKETED_LETTERS)
    if is_most or commented_count == letter_count:  # Phoneticians put speech itself in brackets.
        return [row.words for row in rows]
    report.note("comments, each one event (corpus.comments=false makes them words)", *comments)
    return by_row


def _overlap_brackets(rows: Sequence[Row], report: ReadReport) -> dict[int, list[int]]:
    """Finds the brackets that mark what two speakers say at once, and gives their positions by row.

    Such brackets end one turn and begin the next. Unlike comments, they belong to the sentences around them.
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


def _split_at_dashes(token: str) -> list[str]:
    """Makes two words of `dawn—The`, and leaves `self-made` as one."""
    if token.isalpha() or is_event(token):
        return [token]
    cuts = [match.end() for match in _BETWEEN_WORDS.finditer(token)]
    return [token[start:stop] for start, stop in itertools.pairwise([0, *cuts, len(token)])]


def _split_around(comment: re.Pattern[str], text: str, spoken_at: Collection[int]) -> list[str]:
    """Splits at spaces and around comments. Brackets within a word, as in `be[cause]`, stay in that word."""
    tokens = []
    position = 0
    for match in comment.finditer(text):
        with_neighbours = text[max(0, match.start() - 1) : match.end() + 1]
        if match.start() not in spoken_at and (" " in match[0] or scripts.is_unspaced(with_neighbours)):
            tokens += [*text[position : match.start()].split(), match[0]]
            position = match.end()
    return tokens + text[position:].split()


def _with_unspaced_divided(by_row: list[list[str]], settings: CorpusSettings, report: ReadReport) -> list[list[str]]:
    """Divides text without spaces into words where the user has marked them, and otherwise into characters."""
    lacks_all_spaces = settings.words == "auto" and _lacks_all_spaces(by_row)
    any_script = settings.words == "characters" or lacks_all_spaces
    text = " ".join(token for tokens in by_row for token in tokens)
    if not any_script and not scripts.is_unspaced(text) and not _SEPARATOR_IN_SPACED_TEXT.search(text):
        return by_row
    by_row = [[word for token in tokens for word in _split_at_separators(token)] for tokens in by_row]

    def divided(token: str) -> list[str]:
        may_divide = (any_script or scripts.is_unspaced(token)) and not is_event(token)
        return scripts.clusters(token, lacks_all_spaces or not scripts.is_unspaced(token)) if may_divide else [token]

    if settings.words == "spaced" or (not any_script and _separators_divide_words(by_row)):
        return by_row
    characters = [[cluster for token in tokens for cluster in divided(token)] for tokens in by_row]
    if characters != by_row:
        first_row = next(tokens for tokens, before in zip(characters, by_row) if tokens != before)
        topic = "text without spaces, timed by character (corpus.words=spaced keeps it whole)"
        report.note(topic, " ".join(first_row[:5]))
    return characters


def _lacks_all_spaces(by_row: list[list[str]]) -> bool:
    """Whether a script that usually has spaces is typed without: each line is one token, longer than words are."""
    tokens = [token for tokens in by_row for token in tokens if not is_event(token)]
    if not 0 < len(tokens) <= len(by_row) or any(len(_split_at_separators(token)) > 1 for token in tokens):
        return False
    if any(scripts.is_unspaced(token) or len(token) > limits.TOKEN_CHARACTERS for token in tokens):
        return False
    return statistics.median(sum(map(str.isalpha, token)) for token in tokens) > _LONGEST_WORD_LETTERS


def _split_at_separators(token: str) -> list[str]:
    if is_event(token):
        return [token]
    separators = _TYPED_SEPARATORS if scripts.is_unspaced(token) else re.compile("\u200b")
    words = [word for run in separators.split(token) for word in _AFTER_OWN_SEPARATOR.split(run)]
    return between_spaces(" ".join(words))


def _separators_divide_words(by_row: list[list[str]]) -> bool:
    """Whether the separators stand between words. In Thai and in Chinese subtitles, spaces stand between phrases."""
    lengths_by_row = [
        [len(scripts.clusters(token)) for token in tokens if scripts.is_unspaced(token) and not is_event(token)]
        for tokens in by_row
    ]
    lengths = [length for of_row in lengths_by_row for length in of_row]
    row_count = sum(map(bool, lengths_by_row))
    separator_count = len(lengths) - row_count
    if not lengths or separator_count < row_count / 2:
        return False
    has_many = separator_count >= _MANY_SEPARATORS * row_count
    return statistics.mean(lengths) <= (_LONG_WORD_CLUSTERS if has_many else _WORD_CLUSTERS)
