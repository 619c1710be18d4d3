"""Opens a review in the browser, and serves it until the user ends it."""

import threading
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from .terminal import Stopped, forget_signals, say

if TYPE_CHECKING:
    from segtrain.review.editor.serving import LocalServer


def serve_until_stopped(server: "LocalServer", folder: Path, no_browser: bool) -> None:
    def announce() -> None:
        say(f"Reviewing {folder} at {server.address}", "Every change is saved at once. Ctrl-C ends the review.")
        if not no_browser:  # Some browsers keep their caller waiting.
            threading.Thread(target=webbrowser.open, args=[server.address], daemon=True).start()

    with suppress(Stopped):
        server.serve(announce)
    forget_signals()
