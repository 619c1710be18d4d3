"""The editor's HTTP interface. No request names a file: audio is found through the id of an utterance."""

import secrets
from dataclasses import replace
from http import HTTPStatus
from typing import Any

import flask
import pydantic
from flask import request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from segtrain.audio.reading.reader import mono_excerpt, wave_bytes
from segtrain.base.errors import SegtrainError
from segtrain.pages import render
from segtrain.review.editor import messages
from segtrain.review.editor.realigning import Realigner
from segtrain.review.editor.state import OutdatedError, Review

HOST = "127.0.0.1"
LARGEST_REQUEST_BYTES = 32 * 2**20

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def application(review: Review, realigner: Realigner, token: str) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None)
    _guard(app, token)
    _explain_errors(app)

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
        line = review.to_realign(request.args["id"])
        shown = replace(line.record, unedited=None).with_spans(
            messages.spans_of(wanted.words), messages.spans_of(wanted.units)
        )
        chosen = wanted.range.interval if wanted.range else None
        timed = realigner.realign(line._replace(record=shown), wanted.text, chosen)
        speaker = {} if timed.speaker is None else {"speaker": timed.speaker}
        return messages.spans_message(timed.words, timed.units) | {"remark": timed.remark} | speaker

    @app.get("/sound")
    def sound() -> flask.Response:
        stretch = messages.SoundStretch.model_validate(request.args.to_dict())
        audio, channel = review.audio(request.args["id"])
        samples, rate = mono_excerpt(audio, stretch.start, stretch.end, channel)
        samples = samples / max(1, abs(samples).max(initial=0))  # Files of floats may be louder than 16 bits hold.
        return flask.Response(wave_bytes(samples, rate), mimetype="audio/wav")

    return app


def _guard(app: flask.Flask, token: str) -> None:
    @app.before_request
    def admit() -> None:
        # Another site's page can reach this port, also under its own name by changing its DNS record.
        host = request.headers.get("Host", "")
        name, _, _ = host.partition(":")
        if name not in (HOST, "localhost"):
            flask.abort(HTTPStatus.FORBIDDEN, f"this server answers only as {HOST}")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            flask.abort(HTTPStatus.FORBIDDEN, "this server answers only its own page")
        if not secrets.compare_digest(request.args.get("token", "").encode(), token.encode()):
            flask.abort(HTTPStatus.FORBIDDEN, "Open the whole address that segtrain review printed when it last began.")

    @app.after_request
    def protect(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        return response


def _explain_errors(app: flask.Flask) -> None:
    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> ResponseReturnValue:
        return {"error": error.description}, error.code or HTTPStatus.BAD_REQUEST

    @app.errorhandler(pydantic.ValidationError)
    def malformed(error: pydantic.ValidationError) -> ResponseReturnValue:
        problem, *_ = error.errors()
        return {"error": f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"}, HTTPStatus.BAD_REQUEST

    @app.errorhandler(OutdatedError)
    def outdated(error: OutdatedError) -> ResponseReturnValue:
        return {"error": str(error), "current": error.current}, HTTPStatus.CONFLICT

    @app.errorhandler(SegtrainError)
    @app.errorhandler(OSError)
    def failed(error: Exception) -> ResponseReturnValue:
        return {"error": str(error)}, HTTPStatus.UNPROCESSABLE_ENTITY
