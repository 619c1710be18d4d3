import pytest

from segtrain.base.errors import SettingsError
from segtrain.base.settings import Settings
from segtrain.base.settings_files import preset_entries, to_yaml
from segtrain.tasks.registry import TASKS
from segtrain.tasks.user_settings import Choices
from tests.helpers import refusal, write

YAML = "# naïve\ntask: words\n\ntrain:\n  learning_rate: 1e-3\ntext:\n  units: [no, on, ŋg]\n"


def load(path, *overrides):
    return Choices.of(str(path), overrides).resolve()


def test_training_stops_early_only_for_those_who_name_no_epochs_or_ask_for_it():
    def settled_ms(*overrides, saved=None):
        return Choices.of(overrides=overrides).resolve(saved).train.settled_ms

    assert settled_ms() > 0
    assert settled_ms("train.epochs=40") is None
    assert settled_ms("train.epochs=40", "train.settled_ms=3") == 3
    assert settled_ms(saved=Settings.model_validate({"train": {"epochs": 30}})) is None  # As earlier releases saved it.


@pytest.mark.parametrize("preset", TASKS)
def test_saved_settings_load_again(preset, tmp_path):
    settings = load(preset, "text.letters=':#", "segments.resample_to=null", "text.units=ng,ts")
    assert (settings.task, settings.text.letters, settings.text.units) == (preset, "':#", ["ng", "ts"])
    assert load(write(tmp_path / "a.yaml", to_yaml(settings))) == settings


@pytest.mark.parametrize("preset", TASKS)
def test_a_preset_repeats_no_default(preset):
    defaults, plain = Settings().flat(), load(preset).flat()
    assert [key for key in preset_entries(preset) if key != "task" and plain[key] == defaults[key]] == []


def test_a_file_that_leaves_the_projection_open_agrees_with_the_size_that_a_training_chose(tmp_path):
    trained = load("aligner", "features.pretrained=some/encoder", "model.projection=64")
    assert Choices.of(str(write(tmp_path / "a.yaml", "model.projection: null"))).resolve(trained) == trained


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_builds_on_its_tasks_preset_however_it_was_saved(encoding, tmp_path):
    settings = load(write(tmp_path / "a.yaml", YAML.replace("\n", "\r\n").replace("train", "Train"), encoding))
    assert settings == load("words", "train.learning_rate=0.001", "text.units=no,on,ŋg")


def test_paths_in_a_file_are_relative_to_it(tmp_path):
    assert load(write(tmp_path / "a.yaml", "text.lexicon: words.txt")).text.lexicon == tmp_path / "words.txt"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("train:\n  seed: 1\n  epoch: 3", r"a.yaml:3: there is no setting 'train.epoch'; did you mean train.epochs\?"),
        ("epochs: 3", "did you mean train.epochs"),
        ("trian:\n  seed: 3", "did you mean train.seed"),
        ("train:\n  epochs: many", "a.yaml:2: train.epochs cannot be 'many'"),
        ("train: {epochs: 0}", "greater than or equal to 1"),
        ("train: {seed: 1, seed: 2}", "set twice"),
        ("train:\n\tseed: 1", "indent with spaces"),
        ("features: {cepstra: 40}", "cepstra cannot exceed filters"),
        ("task: !!python/object/apply:os.getcwd []", "task cannot be"),
        ("task: speller", "a.yaml:1: task cannot be 'speller': input should be 'aligner', 'recognizer', 'words'"),
        ("features: {front_end: plp}", "features.front_end cannot be 'plp': input should be 'mfcc'"),
        ("model: {blocks: 2}", "an aligner needs"),
        ("corpus: {encoding: zip}", "not an encoding"),
        ("a: &a [1]\nb: *a", "aliases"),
        pytest.param("[" * 5000, "nested deeper than the limit", id="deep"),
        pytest.param("#" * 70_000, "larger than the limit of 64 kB", id="large"),
        ("# naïve".encode("cp1252"), "save it as UTF-8"),
    ],
)
def test_a_wrong_file_is_refused_with_its_place(content, message, tmp_path):
    with pytest.raises(SettingsError, match=message):
        load(write(tmp_path / "a.yaml", content))


def test_a_misspelt_setting_is_wrong_usage(tmp_path):
    line = refusal("prep", tmp_path, "-o", tmp_path / "out", "--set", "segments.max_frame=3", status=2)
    assert "--set segments.max_frame: " in line
    assert "segments.max_frames?" in line
