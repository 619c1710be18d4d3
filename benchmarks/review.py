"""Times `segtrain review` on 10 hours: as separate utterances, and as recordings of one hour.

    python -m benchmarks.review CORPUS REFERENCE.ctm RUN [--hours 10] [--keep FOLDER]

One hour is aligned, and its records are repeated. The peer is `segtrain report` on the same folder. It needs Chromium.
"""

import argparse
import re
import shutil
import statistics
import subprocess
import time
from dataclasses import replace
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.alignment import as_corpus
from benchmarks.common import SEGTRAIN, header, row, segtrain, workplace
from benchmarks.joining import Source, plainly_joined
from benchmarks.scaling import repeated
from segtrain.alignments import writers
from segtrain.alignments.reader import StoredAlignment
from segtrain.alignments.writers.base import Destination, Recording
from segtrain.base.alignment import Alignment
from segtrain.base.progress import Progress
from segtrain.base.storage.folder import output_folder

STEPS = 30
LOOKING_MS = 3000  # At the first utterance.

# Playwright's own waiting looks only every half second.
WAIT_FOR_PICTURE = """async () => {
  while (!document.querySelector(".strip.drawn")) await new Promise(requestAnimationFrame);
}"""
# From a key until the condition holds at a frame. Drawing happens in a frame, so it is included.
TIME_KEY = """async ([key, waitsForSaving]) => {
  const text = (id) => document.getElementById(id).textContent;
  const strip = document.querySelector(".strip");
  const [before, began] = [text("id"), performance.now()];
  if (!waitsForSaving) strip.classList.remove("drawn");
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  const isDone = () => (waitsForSaving ? text("saved") === "Saved" : text("id") !== before && strip.matches(".drawn"));
  do await new Promise(requestAnimationFrame);
  while (!isDone());
  return performance.now() - began;
}"""


def repeat_alignment(source: Path, times: int, output: Path) -> None:
    alignment = StoredAlignment(source)

    def renamed(utterances: list[Alignment], prefix: str) -> Recording:
        copies = []
        for one in utterances:
            parent = one.parent and one.parent._replace(id=prefix + one.parent.id)
            copies.append(replace(one, id=prefix + one.id, recording=prefix + one.recording, parent=parent))
        return Recording(copies)

    recordings = (renamed(one.utterances, f"{number}/") for number in range(times) for one in alignment.recordings())
    with output_folder(output) as folder:
        destination = Destination(folder, "utf-8", Progress())
        writers.write_alignment(destination, recordings, (), alignment.manifest.corpus)


def time_keys(page: Page, key: str, count: int, waits_for_saving: bool = False) -> list[float]:
    return [page.evaluate(TIME_KEY, [key, waits_for_saving]) for _ in range(count)]


def measure(browser: Browser, folder: Path) -> list[object]:
    page = browser.new_page(viewport={"width": 1400, "height": 900})
    began = time.perf_counter()
    with subprocess.Popen([*SEGTRAIN, "review", folder, "--no-browser"], stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(re.search(r"http://\S+", server.stdout.readline())[0])
            page.evaluate(WAIT_FOR_PICTURE)
            opening = time.perf_counter() - began
            page.wait_for_timeout(LOOKING_MS)
            showing = time_keys(page, "ArrowDown", STEPS)
            page.fill("#search", "e")
            page.keyboard.press("Enter")
            page.wait_for_timeout(1000)
            for _ in range(3):
                page.keyboard.press("ArrowRight")
            saving = time_keys(page, ",", 5, waits_for_saving=True)
        finally:
            page.close()
            server.kill()
    return [opening, f"{statistics.median(showing):.0f} ({max(showing):.0f})", f"{statistics.median(saving):.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("corpus", "reference", "run"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--hours", type=int, default=10)
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    source = Source.of(options.corpus.resolve(), options.reference)

    header("folder", "opening (s)", "showing: median (longest) (ms)", "saving (ms)", "`report` (s)", "times as fast")
    with workplace(options.keep) as folder, sync_playwright() as playwright:
        if not (folder / "utterances").exists():
            as_corpus(repeated(source.utterances, 1), folder / "utterances")
            plainly_joined(source, source.lasting(60)).write(folder / "recordings")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        for name in ("utterances", "recordings"):
            hour, whole = folder / f"{name}-hour", folder / f"{name}-whole"
            if not hour.exists():
                segtrain("align", folder / name, "--model", options.run, "-o", hour)
            shutil.rmtree(whole, ignore_errors=True)
            repeat_alignment(hour, options.hours, whole)
            peer_seconds = segtrain("report", whole).seconds
            opening, *others = measure(browser, whole)
            row(name, f"{opening:.2f}", *others, peer_seconds, peer_seconds / opening)
            reopening, *others = measure(browser, whole)
            row("the same, with its first recording edited", f"{reopening:.2f}", *others, "", peer_seconds / reopening)


if __name__ == "__main__":
    main()
