"""Pronunciations from the real espeak-ng, and from a stand-in that fails."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from segtrain.base.errors import SegtrainError
from segtrain.text.languages import Language, UnknownLanguageError, espeak, language_for
from segtrain.text.languages.phones import phones_of, unstressed
from segtrain.text.languages.tags import voice_for
from tests.helpers import needs_espeak

ANY_VOICE = espeak.Voice("en", "English", "gmw/en", {})


def said(tag, token):
    return [unstressed(phones) for phones in language_for(tag).pronunciations(token)]


@pytest.mark.parametrize(
    ("language", "printed", "phones"),
    [
        ("en", "l_ˈɪ_ɾ_əl f_ˈɔːɹ", "l ˈɪ ɾ ə l f ˈɔː ɹ"),
        ("de", "(en)_b_ˈeɪ_b_i_(de) d_ˈ??_ç", "b ˈeɪ b i d ˈʊɐ ç"),
        ("cmn", "ts.h_ˈonɡ5_ s._ˈi.ɜ_", "ʈʂʰ ˈo ŋ ʂ ˈɨ"),
        ("ru", "ts_ˈɑ_r_ɪ^ ˈja", "ts ˈɑ rʲ j ˈa"),
        ("ky", "tS_ˈo:_N_d[", "tʃ ˈoː ŋ d̪"),
        ("ja", "k_ˈo̞o̞", "k ˈo̞ː"),
    ],
)
def test_private_symbols_become_ipa(language, printed, phones):
    assert phones_of(printed, language) == phones.split()


@needs_espeak
@pytest.mark.parametrize(
    ("tag", "voice"),
    [("en", "en-us"), ("EN_gb", "en-gb"), ("de-AT", "de"), ("deu", "de"), ("no", "nb"), ("zh-Hant-HK", "yue")],
)
def test_tags(tag, voice):
    assert voice_for(tag).tag == voice


@needs_espeak
def test_an_unknown_language_gets_the_remedy():
    with pytest.raises(UnknownLanguageError, match=r"Did you mean de\?.*--voices.*leave the language out"):
        language_for("German")


@needs_espeak
def test_words():
    assert language_for("en").pronunciations('"Hello,') == ["h ə l ˈoʊ"]
    assert said("en", "THE")[0] == "ð ə"
    assert {"ɐ", "eɪ"} <= set(said("en", "A"))
    assert {"ʌ s", "j uː ɛ s"} <= set(said("en", "US"))
    assert "ə n" in said("en", "and")
    assert said("en", "Dr.")[0] == said("en", "doctor")[0]
    assert said("en", "3rd") == said("en", "third")
    assert said("fr", "les")[:2] == ["l e", "l e z"]


@needs_espeak
def test_mandarin_is_read_as_mandarin():
    assert said("zh", "你") == said("zh-TW", "ni3") == ["n i"]


@needs_espeak
@pytest.mark.parametrize(
    ("tag", "token"), [("en", "…"), ("en", ""), ("en", "привет"), ("ja", "漢字"), ("en", "ab" * 99)]
)
def test_what_cannot_be_read_has_no_pronunciation(tag, token):
    assert said(tag, token) == []


@needs_espeak
def test_markup_and_commands_stay_text():
    assert said("en", "[[table]]") == said("en", "\x01table\x00\n") == said("en", "<table>") == said("en", "table")
    assert said("en", "--version") == said("en", "version")


@needs_espeak
def test_one_call_keeps_in_step_with_any_tokens(monkeypatch):
    tokens = ["first", "one, two. Three: four", "[[p_t_k]]", "'", "mañana " * 70, "\ud800", "a\nb", "1984", "last"]
    alone = [language_for("en").pronunciations(token) for token in tokens]
    calls = []
    run = subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda command, **options: calls.append(command) or run(command, **options))
    language = Language(voice_for("en"))
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(language.prepare, [tokens] * 3))
    assert [language.pronunciations(token) for token in tokens] == alone
    assert len(calls) == 1


def test_a_missing_program_gets_the_remedy(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SegtrainError, match="apt install espeak-ng"):
        Language(ANY_VOICE).pronunciations("word")


def install_stand_in(monkeypatch, folder, script):
    program = folder / "espeak-ng"
    program.write_text(f"#!{sys.executable} -S\nimport sys, time\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))


@pytest.mark.skipif(os.name == "nt", reason="The stand-in is a script")
@pytest.mark.parametrize("failure", ["sys.exit(1)", "time.sleep(60)"])
def test_a_token_that_stops_the_program_spoils_no_other(monkeypatch, tmp_path, failure):
    script = f"for line in sys.stdin:\n  if 'fatal' in line: {failure}\n  print('_'.join(line.strip()), flush=True)"
    install_stand_in(monkeypatch, tmp_path, script)
    monkeypatch.setattr(espeak, "_SECONDS_PER_CALL", 1)
    language = Language(ANY_VOICE)
    tokens = ["first", "fatal", "later"]
    language.prepare(tokens)
    assert list(map(language.pronunciations, tokens)) == [["f i r s t"], [], ["l a t e r"]]


@pytest.mark.skipif(os.name == "nt", reason="The stand-in is a script")
def test_a_program_that_always_fails_is_reported(monkeypatch, tmp_path):
    install_stand_in(monkeypatch, tmp_path, "sys.exit(1)")
    with pytest.raises(SegtrainError, match="Install it again"):
        Language(ANY_VOICE).pronunciations("word")
