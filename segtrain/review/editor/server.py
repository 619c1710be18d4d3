"""The editor's server, for an alignment."""

import threading
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any

import flask
from flask import request
from flask.typing import ResponseReturnValue

from segtrain.alignments.audio_finder import AudioFinder
from segtrain.alignments.reader import open_alignment
from segtrain.base.progress import Progress
from segtrain.pages import render
from segtrain.review.editor import messages
from segtrain.review.editor.realigning import Realigner
from segtrain.review.editor.serving import LocalServer, guarded_application
from segtrain.review.editor.state import OutdatedError, Review


class ReviewServer(LocalServer):
    """Serves the editor of one alignment folder."""

    def __init__(self, path: Path, port: int, run: Path | None, corpus: Path | None, progress: Progress) -> None:
        """`run` has the model to realign with, and `corpus` the recordings if they moved."""
        alignment = open_alignment(path)
        self.review = Review(alignment, AudioFinder(corpus), progress)
        super().__init__(partial(application, self.review, Realigner(alignment, run)), port)

    def serve(self, on_ready: Callable[[], object]) -> None:
        def prepare_when_ready() -> None:
            on_ready()
            threading.Thread(target=self.review.prepare, daemon=True).start()

        super().serve(prepare_when_ready)


def application(review: Review, realigner: Realigner, token: str) -> flask.Flask:
    app = guarded_application(token, review.audio)

    @app.get("/")
    def page() -> str:
        manifest = review.alignment.manifest
        content = {"units": manifest.units, "skipped": manifest.counts.skipped}
        return render("editor.html", review.alignment.path, content)

    @app.get("/rows")
    def rows() -> dict[str, Any]:
        return review.news(request.args.get("since", ""))

    @app.get("/utterance")
    def utterance() -> dict[str, Any]:
        return review.utterance(request.args["id"])

    @app.post("/utterance")
    def save() -> dict[str, Any]:
        return review.save(request.args["id"], messages.Change.model_validate_json(request.get_data()))

    @app.post("/realign")
    def realign() -> dict[str, Any]:
        wanted = messages.Retyping.model_validate_json(request.get_data())
        return realigner.realign(review.to_realign(request.args["id"]), wanted)

    @app.errorhandler(OutdatedError)
    def outdated(error: OutdatedError) -> ResponseReturnValue:
        return {"error": str(error), "current": error.current}, HTTPStatus.CONFLICT

    return app
