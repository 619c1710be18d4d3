"""An editor for an alignment folder, served to a browser on this machine."""

import logging
import secrets
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import waitress
from waitress import wasyncore

from segtrain.alignments.audio_finder import AudioFinder
from segtrain.alignments.reader import open_alignment
from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.review.editor.realigning import Realigner
from segtrain.review.editor.server import HOST, LARGEST_REQUEST_BYTES, application
from segtrain.review.editor.state import Review

_POLL_SECONDS = 0.1
_WAIT_FOR_REQUESTS_SECONDS = 30


class ReviewServer:
    """Serves the editor of one alignment folder on a port of this machine."""

    def __init__(self, path: Path, port: int, run: Path | None, corpus: Path | None, progress: Progress) -> None:
        """Port 0 takes a free one. `run` has the model to realign with, and `corpus` the recordings if they moved."""
        alignment = open_alignment(path)
        self.review = Review(alignment, AudioFinder(corpus), progress)
        token = secrets.token_urlsafe(24)
        editor = application(self.review, Realigner(alignment, run), token)
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # A request that waits its turn is no fault.
        self._sockets: dict[int, Any] = {}
        try:
            self._server = waitress.create_server(
                editor, self._sockets, host=HOST, port=port, max_request_body_size=LARGEST_REQUEST_BYTES
            )
        except OSError as error:
            raise SegtrainError(f"port {port}: {error.strerror}; choose another --port, or leave it out") from error
        self.address = f"http://{HOST}:{self._server.effective_port}/?token={token}"

    def serve(self, on_ready: Callable[[], object]) -> None:
        """Serves until an exception, such as a signal's, ends it. Requests that have begun are answered first.

        Waitress's loop has a thread of its own, since it would swallow that exception.
        """
        has_ended = threading.Event()
        loop = threading.Thread(target=self._answer_until, args=[has_ended], daemon=True)
        loop.start()
        try:
            on_ready()
            threading.Thread(target=self.review.prepare, daemon=True).start()
            while loop.is_alive():
                time.sleep(_POLL_SECONDS)
        finally:
            workers = self._server.task_dispatcher
            workers.shutdown(cancel_pending=False, timeout=_WAIT_FOR_REQUESTS_SECONDS)
            has_ended.set()
            loop.join()
            # A worker wakes the loop by writing to a descriptor. Once that is closed, its number may be any file's.
            if not workers.threads:
                wasyncore.close_all(self._sockets)

    def _answer_until(self, has_ended: threading.Event) -> None:
        while not has_ended.is_set():
            wasyncore.loop(_POLL_SECONDS, map=self._sockets, count=1)
