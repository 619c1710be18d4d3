import csv
import itertools
import json
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import pympi
import pysubs2
import pytest
import soundfile

from segtrain import load_dataset
from segtrain.alignments.reader import StoredAlignment
from tests.helpers import (
    FIRST,
    NAMES,
    QUICK,
    RATE,
    contents,
    ctm,
    edit_tier,
    joined,
    move_end,
    refusal,
    run,
    samples_of,
    text_of,
    write,
    write_wave,
)

SAMPLES, EXTENTS, _ = joined(NAMES[:4])
ORIGIN_MS = 100
MARKUP = "<b>bold</b>"
SCHEMA_ORDER = ["HEADER", "TIME_ORDER", "TIER", "LINGUISTIC_TYPE", "LOCALE", "CONSTRAINT", "CONTROLLED_VOCABULARY"]


def field_file(path):
    """Two speakers. Ana's text hangs on a tier of references, and has a translation and words without times."""
    file = pympi.Eaf()
    file.remove_tier("default")
    file.add_linked_file("file:///field/talk.wav", "./talk.wav", "audio/x-wav", time_origin=str(ORIGIN_MS))
    file.add_linguistic_type("text", "Symbolic_Association", timealignable=False)
    file.add_linguistic_type("parts", "Time_Subdivision")
    file.add_locale("en")
    file.add_controlled_vocabulary("moods")
    file.add_tier("ref@A", part="Ana")
    file.add_tier("tx@A", "text", parent="ref@A", part="Ana")
    file.add_tier("ft@A", "text", parent="tx@A", part="Ana")
    file.add_tier("Bo", part="Bo")
    for number, (name, (start, end)) in enumerate(zip(NAMES, EXTENTS)):
        start, end = max(0, round(1000 * start) - ORIGIN_MS), round(1000 * end) - ORIGIN_MS
        if number % 2:
            file.add_annotation("Bo", start, end, text_of(name))
            continue
        file.add_annotation("ref@A", start, end, f"talk.{number:03}")
        file.add_ref_annotation("tx@A", "ref@A", start + 1, text_of(name))
        file.tiers["ft@A"][1][f"ft{number}"] = (f"a{file.maxaid}", " «Übersetzung» & <mehr>\n", None, None)
    file.to_file(str(path))
    write(path, path.read_text(encoding="utf-8").replace("<TIME_ORDER>", "<!-- kept --><TIME_ORDER>"))
    return path


@pytest.fixture
def talk(aligner, tmp_path):
    write_wave(tmp_path / "corpus/talk.wav", SAMPLES)
    field_file(tmp_path / "corpus/talk.eaf")
    run("align", tmp_path / "corpus", "--model", aligner, "-o", tmp_path / "out")
    return tmp_path / "out"


@pytest.fixture
def out(corpus, aligner, tmp_path):
    write(corpus / f"{FIRST}.lab", f"{text_of()} =1+1 {MARKUP}")
    run("align", corpus, "--model", aligner, "-o", tmp_path / "out")
    return tmp_path / "out"


def assert_keeps_elans_rules(path):
    root = ElementTree.parse(path).getroot()
    tags = [child.tag for child in root]
    assert tags == sorted(tags, key=SCHEMA_ORDER.index)
    assert {"AUTHOR", "DATE", "VERSION"} <= root.attrib.keys()
    for key in ("ANNOTATION_ID", "TIME_SLOT_ID", "TIER_ID", "LINGUISTIC_TYPE_ID"):
        ids = [element.get(key) for element in root.iter() if key in element.attrib]
        assert len(ids) == len(set(ids)) > 0
    times = {slot.get("TIME_SLOT_ID"): int(slot.get("TIME_VALUE")) for slot in root.iter("TIME_SLOT")}
    assert min(times.values()) >= 0
    types = {one.get("LINGUISTIC_TYPE_ID"): one.get("CONSTRAINTS") for one in root.iter("LINGUISTIC_TYPE")}
    assert set(types.values()) <= {None, *(one.get("STEREOTYPE") for one in root.iter("CONSTRAINT"))}
    extents = {}
    for tier in root.iter("TIER"):
        annotations = tier.iter("ALIGNABLE_ANNOTATION")
        own = sorted((times[one.get("TIME_SLOT_REF1")], times[one.get("TIME_SLOT_REF2")]) for one in annotations)
        extents[tier.get("TIER_ID")] = own
        assert all(start < end for start, end in own)
        assert all(earlier[1] <= later[0] for earlier, later in itertools.pairwise(own))
        assert (types[tier.get("LINGUISTIC_TYPE_REF")] is None) == (tier.get("PARENT_REF") is None)
        for start, end in own if tier.get("PARENT_REF") else ():
            assert any(first <= start and end <= last for first, last in extents[tier.get("PARENT_REF")])
    ids = [one.get("ANNOTATION_ID", "") for one in root.iter()]
    highest = max(int(name[1:]) for name in ids if name.startswith("a"))
    assert int(root.findtext("HEADER/PROPERTY[@NAME='lastUsedAnnotationId']")) == highest


def words_after_prep(eaf, audio, folder):
    folder.mkdir()
    shutil.copy(eaf, folder), shutil.copy(audio, folder)
    run("prep", folder, "-o", folder.with_suffix(".dataset"))
    words = load_dataset(folder.with_suffix(".dataset")).words
    return sorted((round(word["start"], 6), round(word["end"], 6), word["word"]) for word in words)


def stored_words(folder, recording):
    records = StoredAlignment(folder).recording(recording).utterances
    return sorted((word.start, word.end, word.label) for record in records for word in record.words)


def leaves(path):
    """Each element with its attributes and text, and those of its parent."""
    root = ElementTree.parse(path).getroot()

    def described(element):
        is_counter = element.get("NAME") == "lastUsedAnnotationId"
        return element.tag, *sorted(element.items()), "" if len(element) or is_counter else element.text

    return {(described(parent), described(child)) for parent in root.iter() for child in parent}


def test_the_users_elan_file_gains_word_tiers_and_loses_nothing(talk, tmp_path):
    move_end(talk / "textgrids/talk.TextGrid", tier="Ana - words")
    original = tmp_path / "corpus/talk.eaf"
    before = original.read_bytes()
    assert "With your edits to talk" in run("export", talk, "--to", "EAF", "-o", tmp_path / "elan").stdout
    written = tmp_path / "elan/talk.eaf"
    assert_keeps_elans_rules(written)
    assert original.read_bytes() == before
    assert leaves(original) < leaves(written)
    assert "<!-- kept -->" in written.read_text(encoding="utf-8")

    file = pympi.Eaf(str(written), suppress_version_warning=True)
    added = {name: file.get_parameters_for_tier(name)["PARENT_REF"] for name in file.tiers if " - " in name}
    assert added == {
        "Ana - words": "ref@A",
        "Ana - letters": "Ana - words",
        "Bo - words": "Bo",
        "Bo - letters": "Bo - words",
    }
    in_elan = [*file.get_annotation_data_for_tier("Ana - words"), *file.get_annotation_data_for_tier("Bo - words")]
    on_audio = sorted(((start + ORIGIN_MS) / 1000, (end + ORIGIN_MS) / 1000, word) for start, end, word in in_elan)
    assert on_audio == stored_words(talk, "talk")
    assert words_after_prep(written, tmp_path / "corpus/talk.wav", tmp_path / "again") == on_audio


def test_an_exported_file_can_be_aligned_and_exported_again(talk, aligner, tmp_path):
    run("export", talk, "--to", "eaf", "-o", tmp_path / "elan")
    shutil.copy(tmp_path / "elan/talk.eaf", tmp_path / "corpus")
    run("align", tmp_path / "corpus", "--model", aligner, "-o", tmp_path / "second", "--also", "eaf")
    move_end(tmp_path / "second/textgrids/talk.TextGrid", tier="Bo - words")
    run("export", tmp_path / "second", "--to", "eaf", "-o", tmp_path / "elan")
    written = tmp_path / "elan/talk.eaf"
    assert_keeps_elans_rules(written)
    assert leaves(tmp_path / "corpus/talk.eaf") < leaves(written)
    read_back = words_after_prep(written, tmp_path / "corpus/talk.wav", tmp_path / "again")
    assert read_back == stored_words(tmp_path / "second", "talk")


def test_words_outside_their_annotation_keep_their_times_on_a_tier_of_their_own(talk, tmp_path):
    early = round(EXTENTS[1][0] - 0.05, 3)
    edit_tier(
        talk / "textgrids/talk.TextGrid", "Bo - words", lambda spans: [replace(spans[0], start=early), *spans[1:]]
    )
    assert "outside the annotations of 'Bo'" in run("export", talk, "--to", "eaf", "-o", tmp_path / "elan").stderr
    assert_keeps_elans_rules(tmp_path / "elan/talk.eaf")
    first, *_ = pympi.Eaf(str(tmp_path / "elan/talk.eaf")).get_annotation_data_for_tier("Bo - words")
    assert first[0] + ORIGIN_MS == round(1000 * early)


def test_overlapping_words_of_one_speaker_are_named(aligner, tmp_path):
    samples, extents, _ = joined(NAMES[:6])
    write_wave(tmp_path / "corpus/talk.wav", samples)
    elan = pympi.Eaf()
    for tier, numbers in {"tx@A": [0, 1, 2], "tx@B": [2, 3, 4, 5]}.items():
        elan.add_tier(tier, part="Ana")
        for number in numbers:
            start, end = (int(1000 * time) for time in extents[number])
            elan.add_annotation(tier, start + 50 * (tier == "tx@B"), end, text_of(NAMES[number]))
    elan.to_file(str(tmp_path / "corpus/talk.eaf"))
    screen = run("align", tmp_path / "corpus", "--model", aligner, "-o", tmp_path / "out", "--also", "eaf").stderr
    assert "one speaker's words overlap in talk" in screen
    assert_keeps_elans_rules(tmp_path / "out/eaf/talk.eaf")


def test_an_export_never_replaces_the_users_file_and_finds_a_moved_one(talk, tmp_path):
    before = contents(tmp_path / "corpus")
    assert "segtrain did not write it" in refusal("export", talk, "--to=srt", "--to=eaf", "-o", tmp_path / "corpus")
    assert contents(tmp_path / "corpus") == before
    moved = (tmp_path / "corpus").rename(tmp_path / "moved")
    assert "--corpus" in refusal("export", talk, "--to=eaf", "-o", tmp_path / "elan")
    run("export", talk, "--to=eaf", "--to=clips", "-o", tmp_path / "elan", "--corpus", moved)
    assert "Übersetzung" in (tmp_path / "elan/talk.eaf").read_text(encoding="utf-8")
    write(tmp_path / "elan/talk.eaf", "changed in ELAN")
    assert "it was edited" in refusal("export", talk, "--to=eaf", "-o", tmp_path / "elan", "--corpus", moved)
    assert "not an alignment folder" in refusal("export", moved, "--to=eaf", "-o", tmp_path / "elan")


def test_a_new_elan_file_links_its_audio_and_comes_back_with_the_same_times(out, corpus, tmp_path):
    run("export", out, "--to", "eaf", "-o", tmp_path / "elan")
    written = tmp_path / f"elan/{FIRST}.eaf"
    assert_keeps_elans_rules(written)
    file = pympi.Eaf(str(written), suppress_version_warning=True)
    (link,) = file.media_descriptors
    assert (written.parent / link["RELATIVE_MEDIA_URL"]).samefile(corpus / f"{FIRST}.wav")
    assert file.get_annotation_data_for_tier("words")[-1][2] == MARKUP
    assert words_after_prep(written, corpus / f"{FIRST}.wav", tmp_path / "again") == stored_words(out, FIRST)
    assert json.loads(run("evaluate", out, tmp_path / "elan", "--json").stdout)["mean_ms"] == 0


@pytest.mark.parametrize("kind", ["srt", "vtt"])
def test_subtitles_have_every_word_and_name_the_speakers(kind, talk, tmp_path):
    run("export", talk, "--to", kind, "-o", tmp_path / "subtitles")
    path = tmp_path / f"subtitles/talk.{kind}"
    events = pysubs2.load(str(path))
    words = [word for event in events for word in event.plaintext.split() if word not in ("Ana:", "Bo:")]
    assert words == " ".join(map(text_of, NAMES[:4])).split()
    assert events[0].start == round(1000 * stored_words(talk, "talk")[0][0])
    assert {"srt": "\nBo: ", "vtt": "\n<v Bo>"}[kind] in path.read_text(encoding="utf-8")


def test_markup_stays_text_in_subtitles(out, tmp_path):
    run("export", out, "--to=srt", "--to=vtt", "-o", tmp_path / "subtitles")
    assert "&lt;b&gt;bold&lt;/b&gt;" in (tmp_path / f"subtitles/{FIRST}.vtt").read_text(encoding="utf-8")
    shown = pysubs2.load(str(tmp_path / f"subtitles/{FIRST}.srt"))[-1].plaintext
    assert shown.replace("\N{WORD JOINER}", "").endswith(MARKUP)


def test_each_letter_has_a_row_and_follows_an_edge_that_was_moved_without_it(out, tmp_path):
    time = move_end(out / f"textgrids/{FIRST}.TextGrid", word=1, seconds=-0.15)
    run("export", out, "--to=units", "-o", tmp_path / "tables")
    with (tmp_path / "tables/units.csv").open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["utterance"] == FIRST]
    ferry = [row for row in rows if row["word_number"] == "2"]
    assert [(row["position"], row["unit"]) for row in ferry] == list(zip("12345", "ferry"))
    assert (ferry[0]["previous"], ferry[0]["next"], ferry[0]["speaker"]) == ("_", "e", "awb")
    assert float(ferry[-1]["end"]) == time
    assert sum(float(row["duration"]) for row in ferry) == pytest.approx(time - float(ferry[0]["word_start"]))
    assert "'=1+1" in {row["word"] for row in rows}


def test_the_dictionary_has_padded_clips_that_its_page_plays(page, out, tmp_path):
    run("export", out, "--to=dictionary", "-o", tmp_path / "words")
    folder = tmp_path / "words/dictionary"
    with (folder / "clips.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    the = [row for row in rows if row["word"] == "the"]
    assert (len(the), int(the[0]["count"]) > 3) == (3, True)
    ferry = next(row for row in rows if row["word"] == "ferry" and row["utterance"] == FIRST)
    first, stop = round(RATE * (float(ferry["start"]) - 0.1)), round(RATE * (float(ferry["end"]) + 0.1))
    assert soundfile.read(folder / ferry["file"])[0] == pytest.approx(samples_of()[first:stop], abs=1e-4)

    page.allowed += ["/index.html", ".wav"]
    page.add_init_script("""
        const play = Audio.prototype.play;
        Audio.prototype.play = function () { window.audio = this; return play.call(this); };
    """)
    page.goto((folder / "index.html").as_uri())
    assert MARKUP in page.inner_text("table")
    page.fill("#filter", "FÉRRY")
    assert page.locator("tr.findable:visible th").all_inner_texts() == ["ferry"]
    page.locator("button:visible").first.click()
    assert page.evaluate("new Promise(done => setInterval(() => audio.currentTime && done(audio.src), 10))").endswith(
        "/ferry_1.wav"
    )


def test_run_and_train_take_also_and_a_finished_run_adds_what_is_asked_for(corpus, tmp_path):
    results = tmp_path / "results"
    aligned = results / "run/aligned"
    assert f"also {aligned / 'eaf'}" in run("run", corpus, "-o", results, "--also=eaf", *QUICK).stdout
    run("run", corpus, "-o", results, "--also=vtt")
    run("train", results / "dataset", "-o", results / "run", "--resume", "--also=units")
    assert all((aligned / name).is_file() for name in (f"eaf/{FIRST}.eaf", f"vtt/{FIRST}.vtt", "units.csv"))
    assert len(ctm(aligned)) == 6
    assert "leave out --also" in refusal(
        "train", results / "dataset", "-c", "words", "-o", tmp_path / "w", "--also=csv"
    )
