"""`--add`: what a person has checked or corrected joins a corpus, from a folder or from its ELAN files."""

import shutil
from dataclasses import replace

import numpy as np
import pympi
import pytest

from segtrain.alignments.records import TRANSCRIBE, placed
from segtrain.alignments.update import Update
from segtrain.alignments.writers.base import Recording
from segtrain.base.alignment import DRAFT, LETTERS, WORDS, Alignment
from segtrain.base.progress import Progress
from segtrain.base.records import Sound, Span
from segtrain.base.settings import CorpusSettings
from segtrain.base.storage.checksums import audio_checksum
from segtrain.base.storage.folder import output_folder
from segtrain.corpus.dataset import StoredDataset
from segtrain.corpus.layouts import read_corpus
from segtrain.review.editor.ordering import rank_of
from segtrain.tasks.loading import open_model
from tests.helpers import NAMES, QUICK, RATE, edit_tier, joined, recipe, refusal, rows, run, text_of, write, write_wave
from tests.mismatching import Talk
from tests.reviewing import Client, with_join_at

GUESSES = ["the fairy left", "at dawn", "we saw it", "no more"]
SECONDS = 8


def line(text, start, confidence=0.6):
    words = [
        Span(token, start + 0.2 + 0.4 * n, start + 0.6 + 0.4 * n, confidence) for n, token in enumerate(text.split())
    ]
    words = [replace(word, start=round(word.start, 3), end=round(word.end, 3)) for word in words]
    return Alignment({WORDS: words, LETTERS: words}, confidence, start=start, end=start + 1.8).as_draft()


def write_draft(audio, folder, guesses=GUESSES, places=None):
    """As `transcribe` does. A line begins every 2 s, unless `places` gives each one's start, speaker and channel."""
    corpus = read_corpus(audio, CorpusSettings(), need_text=False)
    (whole,) = corpus.utterances
    sound = Sound(SECONDS, SECONDS, RATE, checksum=audio_checksum(whole.audio))
    records = []
    for number, text in enumerate(guesses):
        start, speaker, channel = places[number] if places else (2 * number, "", None)
        place = {"start": start, "end": start + 1.8, "speaker": speaker, "channel": channel}
        records.append(replace(placed(line(text, start), whole, sound), id=f"{whole.id}#{number + 1:04}", **place))
    with output_folder(folder) as output:
        Update(output, corpus, (), Progress(), TRANSCRIBE).write([Recording(records, SECONDS)], "utf-8")
    return folder


@pytest.fixture
def audio(tmp_path):
    return write_wave(tmp_path / "audio/talk.wav", joined(NAMES[10:16])[0][: SECONDS * RATE]).parent


@pytest.fixture
def draft(audio):
    return write_draft(audio, audio.parent / "draft")


@pytest.fixture
def corpus(tmp_path):
    write(tmp_path / "corpus/first.lab", text_of())
    return write_wave(tmp_path / "corpus/first.wav").parent


def review(folder, name, text=None, **changes):
    """Saves a change in the editor. The new words take the places of the old."""
    client = Client(folder)
    shown = client.open(name)
    if text is not None:
        changes |= {"words": [word | {"label": new} for word, new in zip(shown["words"], text.split())], "units": []}
    assert client.save(shown, **changes).status_code == 200


def prepared(corpus, *options):
    """The screen, and the utterances by their ids, but for the first corpus's own."""
    screen = run("prep", corpus, "-o", corpus.parent / "dataset", *options).output
    return screen, {one.id: one for one in StoredDataset(corpus.parent / "dataset").utterances() if one.id != "first"}


def texts(corpus, *options):
    return [utterance.text for utterance in prepared(corpus, *options)[1].values()]


def test_with_nothing_checked_nothing_is_added(corpus, draft):
    prepared(corpus)
    plain = StoredDataset(corpus.parent / "dataset").manifest.fingerprint
    screen, _ = prepared(corpus, "--add", draft, "--strict")
    assert "nothing, as nothing there is checked or corrected; 4 left out as unchecked" in screen
    assert StoredDataset(corpus.parent / "dataset").manifest.fingerprint == plain


def test_only_the_lines_that_were_read_are_added(corpus, draft):
    review(draft, "talk#0001", "the ferry left", speaker="Ana")
    review(draft, "talk#0002", checked=True)
    review(draft, "talk#0003", speaker="Ben", words=with_join_at(Client(draft).open("talk#0003")["words"], 0, 4.5))
    review(draft, "talk#0004", "")
    screen, added = prepared(corpus, "--add", draft, "--strict")
    assert [(one.id, one.text, one.speaker, one.start, one.end) for one in added.values()] == [
        ("talk#0001", "the ferry left", "Ana", 0, 1.8),
        ("talk#0002", "at dawn", "", 2, 3.8),
    ]
    assert "2 utterances (4 s); 1 left out as unchecked\n  1 of those have edits" in screen


def test_a_word_typed_in_praat_widens_its_line_and_a_draft_may_be_all_the_text(audio, draft):
    edit_tier(draft / "textgrids/talk.TextGrid", "words", lambda words: [*words, Span("now", 7.6, 7.9)])
    _, added = prepared(audio, "--add", draft, "--strict")
    assert [(one.text, one.end, len(one.words)) for one in added.values()] == [("no more now", pytest.approx(7.93), 3)]
    assert len(StoredDataset(audio.parent / "dataset").words) == 3


def test_each_side_of_a_call_keeps_its_channel(corpus, tmp_path):
    samples = joined(NAMES[10:16])[0][: SECONDS * RATE]
    audio = write_wave(tmp_path / "calls/call.wav", np.stack([samples, samples[::-1]], axis=1)).parent
    draft = write_draft(audio, tmp_path / "draft", GUESSES[:2], [(0, "Ana", 1), (0.5, "Ben", 2)])
    assert [one.channel for one in prepared(audio, "--times", draft)[1].values()] == [1, 2]
    review(draft, "call#0001", checked=True)
    review(draft, "call#0002", checked=True)
    run("export", draft, "--to=eaf", "-o", tmp_path / "for-elan")
    _, added = prepared(corpus, "--add", tmp_path / "for-elan")
    assert [(one.speaker, one.channel) for one in added.values()] == [("Ana", 1), ("Ben", 2)]
    assert "it is said on channel 2, and --channel is 1" in prepared(corpus, "--channel=1")[0]


def test_a_dataset_keeps_its_added_folders_until_they_are_forgotten(corpus, draft):
    review(draft, "talk#0002", checked=True)
    assert texts(corpus, "--add", draft, "--add", draft / "../draft") == ["at dawn"]
    review(draft, "talk#0004", checked=True)
    screen, added = prepared(corpus)
    assert "Added folders inherited" in screen
    assert list(added) == ["talk#0002", "talk#0004"]
    draft.rename(draft.with_name("elsewhere"))
    assert "--forget-added" in refusal("prep", corpus, "-o", corpus.parent / "dataset")
    assert texts(corpus, "--forget-added") == []


def test_other_audio_of_the_same_name_gets_another_id(corpus, draft):
    review(draft, "talk#0002", checked=True)
    write_wave(corpus / "talk.wav")
    write(corpus / "talk.lab", text_of())
    _, added = prepared(corpus, "--add", draft)
    assert {one.id: one.recording for one in added.values()} == {"draft/talk#0002": "draft/talk", "talk": "talk"}


def test_a_transcript_gives_way_only_to_a_draft_that_is_checked_throughout(corpus, audio, draft):
    shutil.copy(audio / "talk.wav", corpus / "copy.wav")
    write(corpus / "copy.lab", "an older transcript")
    review(draft, "talk#0001", checked=True)
    screen, added = prepared(corpus, "--add", draft)
    assert list(added) == ["copy"]
    assert "only part of copy checked" in screen
    for name in ("talk#0002", "talk#0003", "talk#0004"):
        review(draft, name, checked=True)
    assert list(prepared(corpus)[1]) == ["copy#0001", "copy#0002", "copy#0003", "copy#0004"]


def test_audio_is_found_where_it_has_moved_and_not_used_once_it_has_changed(corpus, audio, draft):
    review(draft, "talk#0002", checked=True)
    moved = audio.rename(audio.with_name("moved"))
    assert prepared(corpus, "--add", draft)[1]["talk#0002"].audio == moved / "talk.wav"
    write_wave(moved.rename(audio) / "talk.wav")
    screen, added = prepared(corpus)
    assert not added
    assert "it has changed since its words were timed" in screen
    run("prep", corpus, "-o", corpus.parent / "dataset", "--strict", status=1)


def test_a_folder_of_another_kind_is_refused(corpus, tmp_path):
    command = "prep", corpus, "-o", tmp_path / "dataset", "--add"
    assert "it is no draft, alignment or export" in refusal(*command, corpus)
    assert "there is no such folder" in refusal(*command, tmp_path / "missing")
    pympi.Eaf().to_file(str(corpus / "own.eaf"))
    assert "do not say what was exported" in refusal(*command, corpus)
    assert not (tmp_path / "dataset").exists()


def test_times_keep_a_drafts_lines_apart_and_say_that_they_are_guesses(audio, draft):
    review(draft, "talk#0001", "the ferry left")
    screen, lines = prepared(audio, "--times", draft, "--strict")
    assert [one.text for one in lines.values()] == ["the ferry left", *GUESSES[1:]]
    assert f"the text of 3 utterances is {DRAFT}" in screen
    training = run("train", audio.parent / "dataset", "-c", "recognizer", "-o", audio.parent / "model", *QUICK)
    assert f"the text of 3 utterances is {DRAFT}" in training.stderr


class TestAnAlignment:
    TEXTS = tuple(map(text_of, NAMES[:3]))

    @pytest.fixture
    def talk(self, tmp_path):
        """Three turns. The first has an unsaid word, and the user has retyped the second's first word."""
        talk = Talk(tmp_path, NAMES[:3])
        talk.align("Ana: zebra {}\nBen: {}\nAna: {}\n".format(*self.TEXTS))
        _whole, *talk.ids = rows(talk.out / "utterances.csv")
        talk.retyped = " ".join(["Those", *self.TEXTS[1].split()[1:]])
        review(talk.out, talk.ids[1], talk.retyped)
        return talk

    @pytest.mark.parametrize("has_times", [False, True])
    def test_its_checked_lines_replace_the_corpuss_and_the_others_stay(self, talk, has_times):
        review(talk.out, talk.ids[0], checked=True)
        screen, lines = prepared(talk.corpus, "--add", talk.out, *["--times", talk.out] * has_times)
        assert list(lines) == talk.ids
        assert [one.text for one in lines.values()] == [self.TEXTS[0], talk.retyped, self.TEXTS[2]]
        assert "2 utterances" in screen

    def test_a_run_learns_its_own_corrections_again_and_again(self, talk, tmp_path):
        results = tmp_path / "results"
        command = "run", talk.corpus, "-o", results, "--overwrite", *QUICK
        talk.run(*command)
        review(results / "run/aligned", talk.ids[1], talk.retyped)
        for options in (["--add", results], []):
            assert "1 utterance" in talk.run(*command, *options).stdout
            lines = list(StoredDataset(results / "dataset").utterances())
            assert [one.text for one in lines] == [self.TEXTS[0], talk.retyped, self.TEXTS[2]]
            assert all(one.words for one in lines)

    @pytest.mark.parametrize("checked_count", [0, 3])
    def test_a_transcript_that_has_grown_since_is_not_cut_short(self, talk, checked_count):
        for name in talk.ids[:checked_count]:
            review(talk.out, name, checked=True)
        write(talk.corpus / "talk.txt", (talk.corpus / "talk.txt").read_text() + "Ben: and some more words\n")
        screen, lines = prepared(talk.corpus, "--add", talk.out)
        assert list(lines) == ["talk"]
        assert "align the corpus's transcript" in screen

    def test_its_export_gives_no_unsaid_word_and_loses_an_emptied_line(self, talk, tmp_path):
        run("export", talk.out, "--to=eaf", "-o", tmp_path / "for-elan")
        with InElan(tmp_path / "for-elan/talk.eaf") as elan:
            elan.retype("Ana - utterances", f"zebra {self.TEXTS[0]}", f"zebra {self.TEXTS[0]} too")
            elan.retype("Ana - utterances", self.TEXTS[2], "")
        assert texts(talk.corpus, "--add", tmp_path / "for-elan") == [f"{self.TEXTS[0]} too", talk.retyped]


class InElan:
    """Opens a file with pympi, and saves it in the end."""

    def __init__(self, path):
        self.path = path
        self.file = pympi.Eaf(str(path), suppress_version_warning=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.path.unlink()
        self.file.to_file(str(self.path))

    def retype(self, tier, old, new):
        annotations, *_ = self.file.tiers[tier]
        ((name, (start, end, _, picture)),) = [item for item in annotations.items() if item[1][2] == old]
        annotations[name] = start, end, new, picture


@pytest.fixture
def for_elan(draft):
    run("export", draft, "--to=eaf", "-o", draft.parent / "for-elan")
    return draft.parent / "for-elan"


@pytest.fixture
def corrected(for_elan):
    with InElan(for_elan / "talk.eaf") as elan:
        elan.retype("utterances", "the fairy left", "the ferry has left")
        elan.retype("words", "dawn", "noon")
        elan.file.add_annotation("checked", 4500, 5500, "")
    return ["the ferry has left", "at noon", "we saw it"]


@pytest.mark.parametrize("folders", [["for-elan"], ["draft"], ["draft", "for-elan"], ["for-elan/talk.eaf"]])
def test_corrections_in_elan_are_followed(folders, corpus, corrected, tmp_path):
    screen, added = prepared(corpus, *(f"--add={tmp_path / folder}" for folder in folders))
    assert [one.text for one in added.values()] == corrected
    assert list(added) == ["talk#0001", "talk#0002", "talk#0003"]
    assert "3 utterances (5 s); 1 left out as unchecked" in screen
    assert "nothing there is checked" not in screen


def test_the_manuals_commands_for_elan_work(corpus, draft, monkeypatch):
    monkeypatch.chdir(draft.parent)
    corpus = corpus.rename("my-corpus")
    export, prep = recipe("corrections.md", "Correcting in ELAN")
    run(*export)
    with InElan(draft.parent / "for-elan/talk.eaf") as elan:
        elan.file.add_annotation("checked", 0, 8000, "x")
    assert "4 utterances" in run(*prep).stdout


def test_rearranging_a_draft_in_elan_is_not_reading_it(corpus, for_elan):
    with InElan(for_elan / "talk.eaf") as elan:
        elan.file.remove_all_annotations_from_tier("utterances")
        for start, end, text in [(0, 3800, " ".join(GUESSES[:2])), (4000, 4600, GUESSES[2]), (4600, 5800, GUESSES[2])]:
            elan.file.add_annotation("utterances", start, end, text)
        elan.file.rename_tier("utterances", "tx")
        for tier, participant, annotation in [
            ("Bo", "Bo", (6000, 7800, GUESSES[3])),
            ("it", None, (0, 900, "un traghetto")),
        ]:
            elan.file.add_tier(tier, "segtrain utterances", part=participant)
            elan.file.add_annotation(tier, *annotation)
        elan.file.add_annotation("Bo", 1000, 1500, "mhm")
    assert [(one.speaker, one.text) for one in prepared(corpus, "--add", for_elan)[1].values()] == [("Bo", "mhm")]


def test_the_editor_outranks_a_check_in_elan_and_a_correction_there_outranks_the_editor(corpus, draft, corrected):
    review(draft, "talk#0002", "at dusk")
    review(draft, "talk#0003", "we saw them")
    screen, added = prepared(corpus, "--add", draft)
    assert [one.text for one in added.values()] == [*corrected[:2], "we saw them"]
    assert "talk#0002 had other corrections in two places" in screen


@pytest.mark.parametrize("is_copied", [False, True])
def test_an_exported_draft_in_a_corpus_is_no_transcript_until_it_is_checked(is_copied, audio, draft, for_elan):
    if is_copied:
        shutil.copy(for_elan / "talk.eaf", audio)
    else:
        run("export", draft, "--to=eaf", "-o", audio)
    assert DRAFT in refusal("prep", audio, "-o", audio.parent / "dataset")
    with InElan(audio / "talk.eaf") as elan:
        elan.retype("utterances", "at dawn", "at noon")
    assert texts(audio) == ["at noon"]
    assert len(rows(audio.parent / "dataset/skipped.csv")) == 3
    assert len(texts(audio, "--tier=utterances")) == 4
    assert texts(audio, "--add", draft, "--set=corpus.tiers=[]") == ["at noon"]


def test_an_exported_draft_does_not_displace_a_transcript(audio, draft):
    run("export", draft, "--to=eaf", "-o", audio)
    write(audio / "talk.txt", "what was really said")
    with InElan(audio / "talk.eaf") as elan:
        elan.retype("utterances", "at dawn", "at noon")
    assert texts(audio) == ["what was really said"]


def test_a_draft_that_extends_the_users_own_file_is_marked_too(corpus, audio, tmp_path):
    pympi.Eaf().to_file(str(audio / "talk.eaf"))
    run("export", write_draft(audio, tmp_path / "draft"), "--to=eaf", "-o", tmp_path / "for-elan")
    with InElan(tmp_path / "for-elan/talk.eaf") as elan:
        assert "default" in elan.file.tiers
        elan.retype("utterances", "at dawn", "at noon")
    shutil.copy(tmp_path / "for-elan/talk.eaf", audio)
    assert texts(audio) == ["at noon"]
    assert f"1 utterance is {DRAFT}" in prepared(audio, "--format=audio", "--times", tmp_path / "for-elan")[0]


def test_run_aligns_what_was_added_and_trains_again_only_when_asked(corpus, draft, corrected, tmp_path):
    command = "run", corpus, "-o", tmp_path / "results", *QUICK, "--set=aligner.mismatches=false"
    run(*command, "--add", draft)
    assert list(rows(tmp_path / "results/run/aligned/utterances.csv")) == [
        "first",
        "talk#0001",
        "talk#0002",
        "talk#0003",
    ]
    segments = [word.label for _, word in StoredDataset(tmp_path / "results/dataset").timed_words()]
    assert segments == " ".join([text_of(), *corrected]).split()
    assert "was finished already" in run(*command).stderr
    review(draft, "talk#0004", checked=True)
    assert "when more is checked or added; choose another -o, or use --overwrite" in refusal(*command)


def test_the_manuals_loop_trains_on_the_corrected_draft(corpus, audio, recognizer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    corpus.rename("my-corpus")
    audio.rename("new-recordings")
    for verb, *arguments in recipe("corrections.md", "Adding what you checked"):
        if verb == "review":
            client = Client(tmp_path / arguments[0])
            shown = client.open(client.rows()[0]["id"])
            client.save(shown, words=[shown["words"][0] | {"label": "quixotic"}], units=[], checked=True)
        elif verb == "transcribe":  # A model that was trained for a moment writes nothing.
            run(verb, *arguments, "--model", recognizer, "--beam=1")
        else:
            run(verb, *arguments, *(QUICK if verb == "train" else ()))
    assert "quixotic" in open_model(tmp_path / "better-recognizer").typed_forms


def test_a_draft_is_offered_by_its_expected_errors_for_each_second():
    dense, sparse, sure = line("a b c d", 0, 0.5), line("a", 0, 0.3), line("a b c d", 0, 0.95)
    untranscribed = Alignment({WORDS: []}, 0.0)
    assert sorted([sure, sparse, dense, untranscribed], key=rank_of) == [untranscribed, dense, sparse, sure]
