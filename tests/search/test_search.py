import csv
import shutil
from collections import Counter
from functools import partial

import numpy as np
import pytest

from segtrain import SegtrainError, load_model
from segtrain.base import limits
from segtrain.review.reports import hits_page
from tests.helpers import (
    FIRST,
    NAMES,
    QUICK,
    RATE,
    REFERENCE,
    contents,
    ctm,
    joined,
    refusal,
    rows,
    run,
    samples_of,
    steady_sounds,
    tiers_of,
    write,
    write_wave,
)

TRUTH = ctm(REFERENCE)


def key(word):
    return word.label.lower().strip(".,")


def longest_word(name=FIRST):
    return max(TRUTH[name], key=lambda word: len(key(word)))


def clip_of(name, word):
    return samples_of(name)[round(word.start * RATE) : round(word.end * RATE)]


def hits(folder):
    found = {}
    with (folder / "hits.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            found.setdefault(row["query"], []).append((row["recording"], *map(float, list(row.values())[2:])))
    return found


def is_right(query, hit):
    recording, start, end, _ = hit
    return any(key(word) == query and word.start < (start + end) / 2 < word.end for word in TRUTH[recording])


def test_words_are_found_by_spelling_ranked_and_timed(untranscribed, aligner, tmp_path):
    queries = sorted({key(longest_word(name)) for name in NAMES[::4]})
    words = write(tmp_path / "words.txt", "\n".join(queries))
    run("search", untranscribed, "--model", aligner, "--words", words, "--top", 3, "-o", tmp_path / "out")
    found = hits(tmp_path / "out")
    assert (tmp_path / "out/hits.csv").read_text().startswith("query,recording,start,end,score\n")
    assert [len(found[query]) for query in queries] == [3] * len(queries)
    assert all(own[0][3] >= own[1][3] >= own[2][3] for own in found.values())
    assert np.mean([is_right(query, found[query][0]) for query in queries]) > 0.7

    recording, start, end, _ = found[key(longest_word())][0]
    tier = tiers_of(tmp_path / f"out/textgrids/{recording}.TextGrid")[key(longest_word())]
    assert (start, end) in [(span.start, span.end) for span in tier]
    assert min(abs(word.start - start) + abs(word.end - end) for word in TRUTH[recording]) < 0.1


def test_a_long_recording_gives_each_word_once_also_across_windows(letter_aligner, tmp_path):
    samples, _, times = joined(NAMES[:25])
    labels = [key(word) for name in NAMES[:25] for word in TRUTH[name]]
    # Moved so that this word lies across the first window's end.
    number = next(
        n for n, label in enumerate(labels) if len(label) > 6 and times[n, 0] > 20 and labels.count(label) == 1
    )
    cut = times[number].mean() - 20
    path = write_wave(tmp_path / "long.wav", samples[round(cut * RATE) :])
    run("search", path, "--model", letter_aligner, "--word", labels[number], "-o", tmp_path / "out")
    best, *others = hits(tmp_path / "out")[labels[number]]
    assert best[1:3] == pytest.approx(times[number] - cut, abs=0.12)
    assert not any(start < 20 < end for _, start, end, _ in others)
    in_python = load_model(letter_aligner).search(path, labels[number], top=2)
    assert [tuple(hit)[1:] for hit in in_python] == [pytest.approx(one, abs=1e-3) for one in (best, others[0])]


@pytest.mark.parametrize("has_aligner", [True, False])
def test_an_example_finds_its_word_whatever_its_level_and_the_silence_around_it(has_aligner, corpus, aligner, tmp_path):
    word = longest_word()
    write_wave(tmp_path / f"clips/{key(word)}.wav", np.pad(clip_of(FIRST, word), RATE // 2) / 20)
    write(tmp_path / "clips/notes.txt", "")
    model = ["--model", aligner] * has_aligner
    screen = run("search", corpus, *model, "--example", tmp_path / "clips", "-o", tmp_path / "out").stdout
    recording, start, end, _ = hits(tmp_path / "out")[key(word)][0]
    assert (recording, start, end) == (FIRST, pytest.approx(word.start, abs=0.1), pytest.approx(word.end, abs=0.1))
    assert "notes.txt" in screen


def test_an_example_finds_other_speakers(untranscribed, aligner, tmp_path):
    counts = Counter(key(word) for words in TRUTH.values() for word in words)
    chosen = {key(w): (name, w) for name in NAMES for w in TRUTH[name] if len(key(w)) > 5 and counts[key(w)] > 1}
    for query, place in chosen.items():
        write_wave(tmp_path / f"clips/{query}.wav", clip_of(*place))
    run("search", untranscribed, "--model", aligner, "--example", tmp_path / "clips", "-o", tmp_path / "out")
    found = hits(tmp_path / "out")
    elsewhere = {query: next(hit for hit in found[query] if hit[0] != name) for query, (name, _) in chosen.items()}
    assert len(chosen) > 20
    assert np.mean([is_right(*item) for item in elsewhere.items()]) > 0.5


def test_frames_are_kept_until_the_audio_changes_and_serve_other_folders(corpus, encoders, chunks_encoded, tmp_path):
    run("run", corpus, "-o", tmp_path / "results", "--pretrained", encoders / "whisper", *QUICK)
    search = ("search", "--model", tmp_path / "results", "--word", "the")
    chunks_encoded.clear()
    run(*search, corpus, "-o", tmp_path / "out")
    first_count = len(chunks_encoded)
    assert "frames reused: 6" in run(*search, corpus, "-o", tmp_path / "out").stdout
    run(*search, tmp_path / "out/frames", "-o", tmp_path / "other")
    assert len(chunks_encoded) == first_count > 0
    assert hits(tmp_path / "other") == hits(tmp_path / "out")
    write_wave(corpus / f"{FIRST}.wav", NAMES[9])
    run(*search, corpus, "-o", tmp_path / "out")
    assert len(chunks_encoded) > first_count


def test_an_encoder_stands_in_for_the_model_with_examples(corpus, encoders, tmp_path):
    clip = write_wave(tmp_path / "word.wav", clip_of(FIRST, longest_word()))
    run("search", corpus, "--pretrained", encoders / "wav2vec2", "--example", clip, "-o", tmp_path / "out")
    assert list((tmp_path / "out/frames/store").glob("layer-*"))
    assert len(hits(tmp_path / "out")["word"]) > 5


def test_a_recording_is_searched_whole_although_a_part_has_a_transcript(corpus, aligner, tmp_path):
    write(corpus / f"{FIRST}.TextGrid", "not even a TextGrid")
    run("search", corpus, "--model", aligner, "--word", key(longest_word()), "-o", tmp_path / "out", "--strict")
    assert hits(tmp_path / "out")[key(longest_word())][0][0] == FIRST


def test_a_file_too_short_for_the_word_and_a_long_pause_do_not_stop_the_search(aligner, tmp_path):
    write_wave(tmp_path / "audio/short.wav", clip_of(FIRST, longest_word())[:1600])
    write_wave(tmp_path / "audio/long.wav", np.r_[steady_sounds(50)["room"], samples_of()])
    run("search", tmp_path / "audio", "--model", aligner, "--word", key(longest_word()), "-o", tmp_path / "out")
    recording, start, _, _ = hits(tmp_path / "out")[key(longest_word())][0]
    assert (recording, start) == ("long", pytest.approx(50 + longest_word().start, abs=0.2))


def test_noise_and_silence_give_no_hits(aligner, tmp_path):
    for name, samples in (steady_sounds() | {"zeros": np.zeros(RATE)}).items():
        write_wave(tmp_path / f"audio/{name}.wav", samples)
    clip = write_wave(tmp_path / "she.wav", clip_of(FIRST, longest_word()))
    for query in (["--word", "she"], ["--example", clip]):
        result = run("search", tmp_path / "audio", "--model", aligner, *query, "-o", tmp_path / "out")
        assert hits(tmp_path / "out") == {}
        assert "Not found, as no speech there is like them: she" in result.stdout
        assert "digital silence" in rows(tmp_path / "out/skipped.csv")["zeros"]["reason"]
    hiss = tmp_path / "audio/hiss.wav"
    assert "steady sound" in refusal("search", clip, "--example", hiss, "-o", tmp_path / "out")


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("", "no letters"),
        (" ?! ", "no letters"),
        ("42", "spell it"),
        ("a" * 101, "101 letters, and the limit"),
    ],
)
def test_a_query_that_cannot_be_spelt_is_refused_before_any_work(query, cause, corpus, aligner, tmp_path):
    assert cause in refusal("search", corpus, "--model", aligner, "--word", query, "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()
    with pytest.raises(SegtrainError, match=cause):
        load_model(aligner).search(samples_of(), query, RATE)


def test_only_a_phone_model_searches_in_another_script(corpus, aligner, letter_aligner, tmp_path):
    search = "search", corpus, "--word", "фери", "-o", tmp_path / "out", "--model"
    assert "lacks its letters ф" in refusal(*search, letter_aligner)
    run(*search, aligner)
    assert is_right("ferry", hits(tmp_path / "out")["фери"][0])


def test_other_queries_go_on_and_each_oddity_is_named(corpus, letter_aligner, tmp_path):
    word = key(longest_word())
    phrase = " ".join(map(key, TRUTH[FIRST][1:3]))
    queries = [word, word.upper() + "!", "вода", word[:-1] + "ж", f"={word}", phrase]
    result = run(
        "search", corpus, "--model", letter_aligner, *(f"--word={one}" for one in queries), "-o", tmp_path / "out"
    )
    found = hits(tmp_path / "out")
    assert list(found) == [word, word[:-1] + "ж", f"'={word}", phrase]
    assert found[word][0][3] > found[word[:-1] + "ж"][0][3]
    assert found[phrase][0][:2] == (FIRST, pytest.approx(TRUTH[FIRST][1].start, abs=0.12))
    assert list(rows(tmp_path / "out/skipped.csv")) == ["вода"]
    assert "(ж)" in result.stderr
    assert "searched for once: 1" in result.stdout


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("\r\n ferry \r\n\r\ndawn", "utf-16"), ("ferry, dawn\n", "utf-8-sig"), ('"ferry";;\n;;\ndawn;;\n', "utf-8")],
)
def test_a_list_of_words_is_read_as_users_save_it(text, encoding, corpus, aligner, tmp_path):
    words = write(tmp_path / "words.csv", text, encoding)
    run("search", corpus, "--model", aligner, "--words", words, "-o", tmp_path / "out")
    assert list(hits(tmp_path / "out")) == ["ferry", "dawn"]


def test_wrong_requests_say_what_to_do(corpus, aligner, word_encoder, tmp_path, monkeypatch):
    search = ("search", corpus, "-o", tmp_path / "out")
    assert "nothing to search for" in run(*search, "--model", aligner, status=2).stderr
    assert "one after the other" in run(*search, "--word", "a", "--example", corpus, status=2).stderr
    assert "cannot search" in refusal(*search, "--model", word_encoder, "--word", "a")
    assert "with --words" in run(*search, "--model", aligner, "--word", "list.txt", status=2).stderr
    assert "several words" in run(*search, "--model", aligner, "--word", "ferry,bread", status=2).stderr
    assert "no words" in refusal(*search, "--model", aligner, "--words", write(tmp_path / "a.txt", "\n"))
    assert "several columns" in refusal(*search, "--model", aligner, "--words", write(tmp_path / "a.txt", "a\tb\nc\td"))
    assert "lower --top" in refusal(*search, "--model", aligner, "--word", "a", "--top", limits.HITS + 1)
    assert "cut the word out" in refusal(*search, "--example", write_wave(tmp_path / "a.wav", joined(NAMES[:5])[0]))


def test_a_new_search_replaces_only_a_searchs_own_results(corpus, aligner, tmp_path):
    search = ("search", corpus, "--model", aligner, "--word", key(longest_word()), "-o")
    run(*search, tmp_path / "out")
    run(*search, tmp_path / "out", "--top", 1)
    assert [path.stem for path in (tmp_path / "out/textgrids").rglob("*.TextGrid")] == [FIRST.split("/")[1]]
    write(tmp_path / "out/hits.csv", "my judgements")
    assert "edited" in refusal(*search, tmp_path / "out")
    before = contents(shutil.copytree(aligner / "aligned", tmp_path / "aligned"))
    assert "folder of its own" in refusal(*search, tmp_path / "aligned")
    assert contents(tmp_path / "aligned") == before


def test_the_page_plays_a_hit_from_itself_or_from_the_recording(page, corpus, aligner, tmp_path, monkeypatch):
    monkeypatch.setattr("segtrain.commands.search.hits_page", partial(hits_page.hits_page, media_bytes=1))
    query = f"{key(longest_word())}<b>"
    run("search", corpus, "--model", aligner, "--word", query, "--top", 2, "-o", tmp_path / "out")
    best, second = hits(tmp_path / "out")[query]
    page.add_init_script("""
        const start = AudioBufferSourceNode.prototype.start, play = Audio.prototype.play;
        AudioBufferSourceNode.prototype.start = function () { window.played = this.buffer; start.call(this); };
        Audio.prototype.play = function () { window.audio = this; return play.call(this); };
    """)
    page.allowed.append((corpus / f"{second[0]}.wav").as_uri())
    page.goto((tmp_path / "out/report.html").as_uri())
    assert page.locator("summary b").all_text_contents() == [query]
    page.get_by_role("button", name="Word").click()
    assert page.evaluate("played.duration") == pytest.approx(best[2] - best[1], abs=0.002)
    page.get_by_role("button", name="In context").nth(1).click()
    first = page.evaluate(
        "new Promise(done => setInterval(() => audio.played.length && done(audio.played.start(0)), 10))"
    )
    assert first == pytest.approx(max(0, second[1] - 0.7), abs=0.02)
