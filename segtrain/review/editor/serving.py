"""The HTTP server of `segtrain review`, for an alignment or a search. It answers only its own page, on this machine.

No request names a file: audio is found through an id.
"""

import logging
import secrets
import threading
import time
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import Any

import flask
import pydantic
import waitress
from flask import request
from flask.typing import ResponseReturnValue
from waitress import wasyncore
from werkzeug.exceptions import HTTPException

from segtrain.audio.reading.reader import mono_excerpt, wave_bytes
from segtrain.base.errors import SegtrainError
from segtrain.review.editor import messages

_HOST = "127.0.0.1"
_LARGEST_REQUEST_BYTES = 32 * 2**20
_POLL_SECONDS = 0.1
_WAIT_FOR_REQUESTS_SECONDS = 30
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class LocalServer:
    """Serves an application on a port of this machine."""

    def __init__(self, application_for: Callable[[str], flask.Flask], port: int) -> None:
        """`application_for` takes the secret token. Port 0 takes a free one."""
        token = secrets.token_urlsafe(24)
        app = application_for(token)
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # A request that waits its turn is no fault.
        self._sockets: dict[int, Any] = {}
        try:
            self._server = waitress.create_server(
                app, self._sockets, host=_HOST, port=port, max_request_body_size=_LARGEST_REQUEST_BYTES
            )
        except OSError as error:
            raise SegtrainError(f"port {port}: {error.strerror}; choose another --port, or leave it out") from error
        self.address = f"http://{_HOST}:{self._server.effective_port}/?token={token}"

    def serve(self, on_ready: Callable[[], object]) -> None:
        """Serves until an exception, such as a signal's, ends it. Requests that have begun are answered first.

        Waitress's loop has a thread of its own, since it would swallow that exception.
        """
        has_ended = threading.Event()
        loop = threading.Thread(target=self._answer_until, args=[has_ended], daemon=True)
        loop.start()
        try:
            on_ready()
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


def guarded_application(token: str, audio_of: Callable[[str], tuple[Path, int | None]]) -> flask.Flask:
    """What both pages need: the guards, errors as JSON, and sound. `audio_of` gives an id's file and channel."""
    app = flask.Flask(__name__, static_folder=None)
    _guard(app, token)
    _explain_errors(app)

    @app.get("/sound")
    def sound() -> flask.Response:
        stretch = messages.Stretch.model_validate(request.args.to_dict())
        if stretch.end - stretch.start > messages.LONGEST_SOUND_SECONDS:
            flask.abort(HTTPStatus.BAD_REQUEST, f"at most {messages.LONGEST_SOUND_SECONDS} s are sent at once")
        audio, channel = audio_of(request.args["id"])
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
        if name not in (_HOST, "localhost"):
            flask.abort(HTTPStatus.FORBIDDEN, f"this server answers only as {_HOST}")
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

    @app.errorhandler(SegtrainError)
    @app.errorhandler(OSError)
    def failed(error: Exception) -> ResponseReturnValue:
        return {"error": str(error)}, HTTPStatus.UNPROCESSABLE_ENTITY
