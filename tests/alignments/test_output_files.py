"""What output files are called, whose they are, and what they tell of the user's machine."""

import json
import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from segtrain.base import ids
from segtrain.base.ids import file_name
from segtrain.tasks.loading import open_model
from tests.helpers import FIRST, NAMES, QUICK, ctm, move_end, refusal, run, text_of, tiers_of, write, write_wave

EVERY_KIND = ["eaf", "srt", "vtt", "csv", "json", "units", "clips", "dictionary"]
RESERVED = re.compile(r"(con|prn|aux|nul|com[1-9]|lpt[1-9]) *(\..*)?|.*[. ]", re.IGNORECASE)


def corpus_of(folder, names):
    for name, source in zip(names, NAMES):
        write_wave(folder / f"{name}.wav", source)
        write(folder / f"{name}.lab", text_of(source))
    return folder


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.mark.parametrize("into", ["exported", "out"])
def test_one_kind_never_removes_anothers_files(into, aligner, tmp_path):
    names = ["clips/a", "dictionary/b", "words.csv", "srt/c", "textgrids/d"]
    align = ["align", corpus_of(tmp_path / "corpus", names), "--model", aligner, "-o", tmp_path / "out"]
    run(*align)
    run("export", tmp_path / "out", "--to=eaf", "--to=vtt", "-o", tmp_path / into)
    run("export", tmp_path / "out", "--to=clips", "--to=dictionary", "--to=csv", "-o", tmp_path / into)
    run(*align)
    assert {f"{name}.{kind}" for name in names for kind in ("eaf", "vtt")} <= files_in(tmp_path / into)


def test_a_kind_still_removes_its_own_outdated_files(aligner, tmp_path):
    corpus = corpus_of(tmp_path / "corpus", ["a", "b"])
    for _ in range(2):
        run("align", corpus, "--model", aligner, "-o", tmp_path / "out")
        run("export", tmp_path / "out", "--to=clips", "--to=dictionary", "-o", tmp_path / "exported")
        (corpus / "a.wav").unlink(missing_ok=True)
    assert not [name for name in files_in(tmp_path / "exported") if "ferry" in name]


def test_names_that_windows_reserves_are_escaped(aligner, tmp_path):
    corpus = corpus_of(tmp_path / "corpus", ["aux", "Con/nul.x", "COM1", "etc./end ", "console"])
    run("align", corpus, "--model", aligner, "-o", tmp_path / "out", *(f"--also={kind}" for kind in EVERY_KIND))
    written = files_in(tmp_path / "out")
    assert not [name for name in written if any(map(RESERVED.fullmatch, name.split("/")))]
    assert {"textgrids/%61ux.TextGrid", "textgrids/console.TextGrid"} <= written
    copy = shutil.copytree(tmp_path / "out/textgrids", tmp_path / "copy")
    run("prep", corpus, "--times", copy, "-o", tmp_path / "dataset", "--strict")


@given(st.lists(st.lists(st.sampled_from(["aux", "ux", "%61", "%", "25", "20", "2E", ".", " ", "/"])).map("".join)))
def test_no_two_ids_share_a_file(ids):
    assert len(set(map(file_name, ids))) == len(set(ids))
    assert not any(RESERVED.fullmatch(part) for name in ids for part in file_name(name).split("/"))


def test_a_folder_with_unescaped_names_keeps_its_textgrids_and_edits(aligner, tmp_path, monkeypatch):
    corpus, out = corpus_of(tmp_path / "corpus", ["aux", "con"]), tmp_path / "out"
    with monkeypatch.context() as as_earlier_releases:
        as_earlier_releases.setattr(ids, "_unreserved", lambda name: name)
        run("align", corpus, "--model", aligner, "-o", out)
    time = move_end(out / "textgrids/aux.TextGrid")
    run("align", corpus_of(tmp_path / "other", ["b"]), "--model", aligner, "-o", out)
    assert files_in(out / "textgrids") == {"aux.TextGrid", "con.TextGrid", "b.TextGrid"}
    assert not run("align", corpus, "--model", aligner, "-o", out).stderr
    assert files_in(out / "textgrids") == {"aux.TextGrid", "%63on.TextGrid", "b.TextGrid"}
    assert ctm(out)["aux"][1].end == pytest.approx(time)


def test_exports_do_not_say_where_the_users_files_lie(corpus, aligner, tmp_path):
    run("align", corpus, "--model", aligner, "-o", tmp_path / "out")
    kinds = [f"--to={kind}" for kind in EVERY_KIND if kind != "eaf"]  # ELAN's format has the audio's absolute path.
    run("export", tmp_path / "out", *kinds, "-o", tmp_path / "shared")
    for name in files_in(tmp_path / "shared"):
        assert tmp_path.name.encode() not in (tmp_path / "shared" / name).read_bytes(), name
    assert json.loads((tmp_path / "shared/words.json").read_bytes())[0]["audio"] == f"{FIRST}.wav"


def shared_model(run_folder, tmp_path):
    """A copy of the model's file alone, which must not name the folders that it was trained in."""
    copy = write(tmp_path / "shared/model.safetensors", (run_folder / "model.safetensors").read_bytes())
    assert tmp_path.name.encode() not in copy.read_bytes()
    return copy


def test_a_model_names_no_folder_and_works_alone(corpus, dataset, aligner, tmp_path):
    lexicon = write(tmp_path / "lexicon.txt", "ferry F EH R IY\n")
    run("align", corpus, "--model", aligner, "-o", tmp_path / "out")
    move_end(tmp_path / f"out/textgrids/{FIRST}.TextGrid")
    run("train", dataset, "-o", tmp_path / "run", "--lexicon", lexicon, "--corrected", tmp_path / "out", *QUICK)
    model = shared_model(tmp_path / "run", tmp_path)
    assert open_model(tmp_path / "run").settings.text.lexicon == lexicon
    run("align", corpus, "--model", model, "-o", tmp_path / "again")
    assert "EH" in [span.label for span in tiers_of(tmp_path / f"again/textgrids/{FIRST}.TextGrid")["phones"]]
    run("train", dataset, "-o", tmp_path / "adapted", "--init", model, *QUICK)
    assert open_model(tmp_path / "adapted").pronouncer.lexicon == {"ferry": ["F EH R IY"]}


def test_a_model_alone_asks_for_the_files_that_its_run_finds(corpus, encoders, tmp_path):
    encoder = shutil.copytree(encoders / "hubert", tmp_path / "encoder")
    arpa = write(tmp_path / "lm.arpa", "\\data\\\nngram 1=3\n\n\\1-grams:\n-1 <s>\n-1 </s>\n-1 ferry\n\n\\end\\\n")
    run("prep", corpus, "-o", tmp_path / "dataset", "--pretrained", encoder)
    brief = ["--set=train.epochs=1", "--set=model.width=16", "--set=model.blocks=0", f"--set=decode.arpa={arpa}"]
    run("train", tmp_path / "dataset", "-c", "recognizer", "-o", tmp_path / "run", *brief)
    transcribe = ["transcribe", corpus / f"{FIRST}.wav", "-o", tmp_path / "text", "--model"]
    run(*transcribe, tmp_path / "run")
    model = shared_model(tmp_path / "run", tmp_path)
    assert "place with --pretrained" in refusal(*transcribe, model, "--arpa", arpa)
    assert "place with --arpa" in refusal(*transcribe, model, "--pretrained", encoder)
    run(*transcribe, model, "--pretrained", encoder, "--arpa", arpa)
