"""How timed words are divided into sentences."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from segtrain.base.records import Span
from segtrain.text.sentences import sentences_of


def divided(text):
    """A number in angle brackets is a pause, `¶` starts a line, and a word with a `*` is unsaid."""
    words, line_starts, time = [], set(), 0
    for token in text.split():
        if token.startswith("<"):
            time += float(token.strip("<>"))
        elif token == "¶":
            line_starts.add(len(words))
        else:
            word = Span(token.lstrip("*"), time, time + 0.3)
            words.append(word.as_soundless() if token.startswith("*") else word)
            time = words[-1].end
    return " | ".join(" ".join(word.label for word in words[one]) for one in sentences_of(words, line_starts))


@pytest.mark.parametrize(
    "text",
    [
        "Mrs. <0.3> Jones met Prof. Adams at approx. seven. | They left.",
        "“Is it here?” <0.3> he asked. | “No.” <0.2> | She left.",
        "« Il est là ! » | « Non. » <0.2> | — Tant pis.",
        "No <0.2> inn stood at No. <0.3> 7 on March 3rd. <0.4> | Call me.",
        "Ya viene. | ¿ Dónde está ?",
        "船 来 了。 | 我 们 走 吧！",
        "नाव आ गई है। | हम जा रहे हैं।",
        "we went to London. | then we waited. | then we left.",
        "That was funny. | [laughs] Then we left.",
        "We waited <1.6> for hours, <1.6> Ana and I. <0.6> | We saw <0.7> Ben.",
        "We waited <2.5> | for hours.",
        "Chapter One <1.2> | It was late.",
        "Chapter One <0.6> | The ferry left the harbour.",
        "Chapter One <0.3> ¶ | Ana was late.",
        "第 一 章 <1.2> | 船 来 了。",
        "It was late and <0.4> ¶ nobody came.",
        "we waited <0.3> for hours <0.6> | then it came <0.2> ¶ | we left ¶ at once",
        "We saw it. | *Well <0.4> nobody else did.",
        "We saw it *there. | Nobody else did.",
    ],
)
def test_sentences_end_at_the_bars(text):
    expected = " ".join(token.lstrip("*") for token in text.split() if token[0] not in "<¶")
    assert divided(text.replace("|", "")) == expected


def test_one_stray_mark_does_not_make_a_text_punctuated():
    assert divided("really? " + "so we went on <0.6> " * 40).count("|") == 40


@given(st.lists(st.tuples(st.text("aB,.«—", max_size=4), st.floats(0, 3))))
def test_every_token_is_in_one_sentence(parts):
    words = [Span(label, 4 * number + pause, 4 * number + 4) for number, (label, pause) in enumerate(parts)]
    sentences = [words[sentence] for sentence in sentences_of(words)]
    assert all(sentences)
    assert [word for sentence in sentences for word in sentence] == words
