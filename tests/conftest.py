import gc
import os
import shutil

# Threads that spin while they wait would take the other worker's core. torch and numpy read these on import.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
import torch
from filelock import FileLock
from hypothesis import settings

from tests.helpers import CORPUS, QUICK, run, write_wave

settings.register_profile("seeded", derandomize=True, max_examples=80, deadline=None, database=None)
settings.load_profile("seeded")

# One worker compiles the loss while the other makes the demo, so that neither waits for the other or repeats its work.
EARLY = ["ctc", "aligner", "test_sequences.py", "commands", "training"]
# Their files are short, so the workers end together.
LATE = ["audio", "text", "annotation", "corpus", "base"]

CHROMIUM_OPTIONS = [
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-first-run",
    # For each window, Chromium would start a process for its address bar and a spare one, which doubles a page's cost.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess,"
    # The option replaces Playwright's own. These of its features ask the network, or hold back a new page's input.
    "AimEnabled,HttpsUpgrades,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PaintHolding,PreconnectToSearch",
]


def pytest_configure(config):
    config.option.loadscopereorder = False  # Or xdist would hand out the files by their number of tests.


def place_of(item):
    """The entry of tests/ that holds it."""
    return item.nodeid.split("::")[0].removeprefix("tests/").split("/")[0]


def turn_of(item):
    order = [*EARLY, "the others", *LATE]
    return order.index(place_of(item) if place_of(item) in order else "the others")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Each file stays whole on one worker, so that its fixtures are made once. The loss's files share their kernels."""
    items.sort(key=turn_of)
    for item in items:
        item.add_marker(pytest.mark.xdist_group("ctc" if place_of(item) == "ctc" else item.path.stem))


@pytest.fixture(scope="module", autouse=True)
def frozen_imports():
    """As in the command's own process, the garbage collector does not keep going through all that was imported."""
    gc.set_threshold(300_000)
    gc.collect()
    gc.freeze()


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("no CUDA device")


def made_once(output, *arguments):
    """The workers share what is trained. The first that needs it runs the command, and keeps its screen."""
    with FileLock(f"{output}.lock"):
        if not (output / "screen.txt").exists():
            screen = run(*arguments, "-o", output).stdout
            (output / "screen.txt").write_text(screen, encoding="utf-8")
    return output


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The demo's folder, with the default settings. Tests only read it."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    return made_once(shared / "demo", "demo", "--device", "cpu")


@pytest.fixture(scope="session")
def aligner(demo):
    return demo / "run"


@pytest.fixture(scope="session")
def letter_aligner(demo):
    """A narrow network with a class for each letter. It is far cheaper to run and to adapt than the built-in one."""
    options = "--from-scratch", "--set=model.width=64", "--set=train.epochs=8", "--device=cpu"
    return made_once(demo / "letters", "train", demo / "dataset", *options)


@pytest.fixture(scope="session")
def recognizer(demo):
    small = ["model.width=64", "model.blocks=1", "train.epochs=30", "train.learning_rate=0.006", "augment.time_mask=0"]
    options = (f"--set={one}" for one in small)
    return made_once(demo / "recognizer", "train", demo / "dataset", "-c", "recognizer", *options)


@pytest.fixture(scope="session")
def word_encoder(demo):
    small = ["model.width=48", "model.blocks=1", "train.epochs=12", "train.learning_rate=0.008"]
    return made_once(demo / "words", "train", demo / "dataset", "-c", "words", *(f"--set={one}" for one in small))


@pytest.fixture(scope="session")
def untranscribed(tmp_path_factory):
    """The demo's audio alone."""
    folder = tmp_path_factory.mktemp("untranscribed") / "audio"
    return shutil.copytree(CORPUS, folder, ignore=shutil.ignore_patterns("*.lab"))


@pytest.fixture
def corpus(tmp_path):
    """Six utterances of two speakers, as WAV files that a test may change."""
    folder = tmp_path / "corpus"
    for voice in ("awb", "slt"):
        for source in sorted((CORPUS / voice).glob("*.ogg"))[:3]:
            write_wave(folder / voice / f"{source.stem}.wav", f"{voice}/{source.stem}")
            shutil.copy(source.with_suffix(".lab"), folder / voice)
    return folder


@pytest.fixture
def dataset(corpus):
    run("prep", corpus, "-o", corpus.parent / "dataset")
    return corpus.parent / "dataset"


@pytest.fixture
def quick_run(dataset):
    run("train", dataset, "-o", dataset.parent / "run", *QUICK)
    return dataset.parent / "run"


@pytest.fixture(scope="session")
def encoders(tmp_path_factory):
    """A folder for each kind of tiny encoder, and for one `other` Whisper."""
    from tests import tiny_encoders  # It imports transformers, which takes seconds.

    root = tmp_path_factory.mktemp("encoders")
    tiny_encoders.save_all(root)
    return root


@pytest.fixture
def chunks_encoded(monkeypatch):
    """The length of each chunk that a Whisper is given."""
    from segtrain.acoustic.pretrained import networks

    lengths = []
    embed = networks._Whisper.embed
    monkeypatch.setattr(networks._Whisper, "embed", lambda self, one: lengths.append(len(one)) or embed(self, one))
    return lengths


@pytest.fixture(scope="session")
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=CHROMIUM_OPTIONS)
        yield browser
        browser.close()


@pytest.fixture
def browser(chromium):
    """Each new page has its own context, and so shares no storage with another. All are closed after the test."""
    yield chromium
    for context in chromium.contexts:
        context.close()


@pytest.fixture
def page(browser):
    """A page that must see no console error and no request but for its own file and those `allowed`."""
    page, problems = browser.new_page(offline=True), []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.allowed = ["/report.html", "data:text/javascript"]
    page.on("request", lambda one: any(url in one.url for url in page.allowed) or problems.append(one.url))
    yield page
    assert problems == []
