"""Drives the editor's page in Chromium."""

from segtrain.alignments.reader import StoredAlignment
from tests.helpers import FIRST


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def sweep(page, start, end):
    """Drags across the picture, between those shares of its width."""
    box = page.locator(".waveform").bounding_box()
    page.mouse.move(box["x"] + start * box["width"], box["y"] + 10)
    page.mouse.down()
    page.mouse.move(box["x"] + end * box["width"], box["y"] + 10, steps=3)
    page.mouse.up()


def stored(page, folder, name=FIRST, number=0):
    """The utterance in the folder, once the page says that it is saved. The first alignment has to load the model."""
    page.wait_for_selector('#saved:text-is("Saved")', timeout=60_000)
    return StoredAlignment(folder).recording(name).utterances[number]


def labels(record):
    return [word.label for word in record.words]


class HeldRequests:
    """Keeps a page's requests to such addresses waiting, as a slow server would."""

    def __init__(self, page, addresses):
        self._page = page
        self._waiting = []
        self._is_released = False
        page.route(addresses, lambda route: route.continue_() if self._is_released else self._waiting.append(route))

    def release(self):
        while not self._waiting:
            self._page.wait_for_timeout(20)
        self._is_released = True
        for route in self._waiting:
            route.continue_()
