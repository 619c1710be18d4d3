"""Exporting a search's confirmed hits."""

import json
import shutil

import pytest
import soundfile
from pympi import Eaf

from segtrain.alignments.writers import ON_REQUEST
from segtrain.base.records import Hit
from segtrain.base.settings import CorpusSettings
from segtrain.corpus.layouts import read_corpus
from tests.helpers import refusal, run, text_of, write
from tests.searching import HITS, ONE, OTHER, HitClient, table, write_search


@pytest.fixture
def found(corpus, tmp_path):
    """Two overlapping hits in one recording are confirmed, and one in the other is rejected."""
    client = HitClient(write_search(tmp_path / "found", corpus))
    for place in [("water", 0), ("water", 1, "rejected"), ("water", 2), ("fresh water", 0)]:
        client.decide(*place)
    return tmp_path / "found"


def annotations(path):
    file = Eaf(str(path))
    return {name: sorted(file.get_annotation_data_for_tier(name)) for name in file.get_tier_names()}


HIT_TIERS = {
    "confirmed hits": [(200, 900, "fresh water"), (1500, 1800, "water")],
    "confirmed hits 2": [(500, 900, "water")],
}


def test_only_confirmed_hits_are_written_and_overlapping_ones_both_survive(found, tmp_path):
    out = tmp_path / "out"
    screen = run("export", found, "--to=eaf", "--to=csv", "--to=json", "--to=clips", "-o", out).stdout
    assert "3 confirmed hits in 1 recording" in screen
    assert [annotations(path) for path in out.rglob("*.eaf")] == [HIT_TIERS]
    words = [(row["word"], row["speaker"], row["confidence"]) for row in table(out / "words.csv")]
    assert words == [("fresh water", "Ana", "0.9"), ("water", "Ana", "1.0"), ("water", "Ana", "0.6")]
    assert [one["audio"] for one in json.loads((out / "words.json").read_text())] == [f"{ONE}.wav"] * 3
    assert sorted(soundfile.info(path).duration for path in out.rglob("*.wav")) == [0.3, 0.4, 0.7]


def test_the_dictionary_has_every_confirmed_hit_best_first_whatever_its_query(corpus, tmp_path):
    hits = [*HITS[:5], Hit("[click]", ONE, 1, 1.2, 0.5)]
    client = HitClient(write_search(tmp_path / "found", corpus, hits))
    for query in ("water", "fresh water", "[click]"):
        client.decide(query, 0, with_rest=True)
    run("export", tmp_path / "found", "--to", "dictionary", "-o", tmp_path / "out")
    clips = table(tmp_path / "out/dictionary/clips.csv")
    assert [float(row["start"]) for row in clips if row["word"] == "water"] == [hit.start for hit in HITS[:4]]
    assert {row["word"] for row in clips} == {"water", "fresh water", "[click]"}
    assert all((tmp_path / "out/dictionary" / row["file"]).is_file() for row in clips)


def test_the_users_elan_file_keeps_its_tiers_and_its_clock(found, corpus, tmp_path):
    own = Eaf()
    own.add_linked_file(f"{ONE}.wav", mimetype="audio/x-wav", time_origin=100)
    own.add_annotation("default", 0, 2000, "a note of mine")
    own.to_file(str(corpus / f"{ONE}.eaf"))
    moved = corpus.rename(tmp_path / "moved")
    assert "--corpus" in refusal("export", found, "--to", "dictionary", "-o", tmp_path / "out")
    assert "did not write it" in refusal("export", found, "--to", "eaf", "--corpus", moved, "-o", moved)
    run("export", found, "--to", "eaf", "--corpus", moved, "-o", tmp_path / "out")
    tiers = annotations(tmp_path / f"out/{ONE}.eaf")
    assert (tiers["default"], tiers["confirmed hits 2"]) == ([(0, 2000, "a note of mine")], [(400, 800, "water")])


def test_a_second_export_beside_the_audio_replaces_the_first_and_names_what_is_outdated(found, corpus):
    client = HitClient(found)
    client.decide("water", 1)
    run("export", found, "--to", "eaf", "-o", corpus)
    client.decide("water", 1, "rejected")
    assert f"no confirmed hit now: {OTHER}.eaf" in run("export", found, "--to", "eaf", "-o", corpus).stderr
    assert annotations(corpus / f"{ONE}.eaf") == HIT_TIERS


@pytest.mark.parametrize("way", ["copied and edited", "exported there", "exported there and edited"])
def test_exported_hits_are_not_taken_for_a_transcript(way, found, corpus, tmp_path):
    run("export", found, "--to", "eaf", "-o", tmp_path / "out" if way.startswith("copied") else corpus)
    exported = corpus / f"{ONE}.eaf"
    if way.startswith("copied"):
        shutil.copy(tmp_path / f"out/{ONE}.eaf", exported)
    if way.endswith("edited"):
        write(exported, exported.read_text().replace('TIER_ID="confirmed hits"', 'TIER_ID="words"'))
    assert [one.text for one in read_corpus(corpus, CorpusSettings()).utterances if one.id == ONE] == [text_of(ONE)]
    (corpus / f"{ONE}.lab").unlink()
    (skipped,) = read_corpus(corpus, CorpusSettings()).skipped
    assert "a search's hits" in skipped.reason


def test_other_kinds_and_a_search_with_nothing_confirmed_are_refused(found, corpus, tmp_path):
    for kind in ON_REQUEST.keys() - {"eaf", "dictionary", "clips", "csv", "json"}:
        assert f"--to {kind} needs an aligned transcript" in refusal(
            "export", found, "--to", kind, "-o", tmp_path / "o"
        )
    unheard = write_search(tmp_path / "unheard", corpus)
    assert "segtrain review" in refusal("export", unheard, "--to", "eaf", "-o", tmp_path / "o")
    assert not (tmp_path / "o").exists()
