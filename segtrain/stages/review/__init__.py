"""An editor for an alignment folder, served to a browser on this machine."""

import logging
import secrets
import threading
from collections.abc import Callable
from pathlib import Path

import waitress

from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.stages.review.realigning import Realigner
from segtrain.stages.review.server import HOST, LARGEST_REQUEST_BYTES, application
from segtrain.stages.review.state import Review
from segtrain.storage.alignments.audio import AudioFinder
from segtrain.storage.alignments.reader import open_alignment


class ReviewServer:
    def __init__(self, path: Path, port: int, run: Path | None, corpus: Path | None, progress: Progress) -> None:
        """Port 0 takes a free one. `run` has the model to realign with, and `corpus` the recordings if they moved."""
        alignment = open_alignment(path)
        self.review = Review(alignment, AudioFinder(corpus), progress)
        token = secrets.token_urlsafe(24)
        editor = application(self.review, Realigner(alignment, run), token)
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # A request that waits its turn is no fault.
        try:
            self._server = waitress.create_server(
                editor, host=HOST, port=port, max_request_body_size=LARGEST_REQUEST_BYTES
            )
        except OSError as error:
            raise SegtrainError(f"port {port}: {error.strerror}; choose another --port, or leave it out") from error
        self.address = f"http://{HOST}:{self._server.effective_port}/?token={token}"

    def serve(self, on_ready: Callable[[], object]) -> None:
        """Until an exception, such as a signal's, ends it."""
        try:
            on_ready()
            threading.Thread(target=self.review.prepare, daemon=True).start()
            self._server.run()
        finally:
            self._server.close()
