"""The server on which a search's hits are confirmed or rejected. Each answer is all that the page then shows."""

from functools import partial
from pathlib import Path
from typing import Any, Literal

import flask
from flask import request
from pydantic import BaseModel, NonNegativeInt, PositiveInt

from segtrain.pages import render
from segtrain.review.editor import messages
from segtrain.review.editor.hit_state import HitReview, Position
from segtrain.review.editor.serving import LocalServer, guarded_application
from segtrain.search.decisions import ListedHit

_Decision = Literal["confirmed", "rejected", ""]


class _Wanted(BaseModel):
    """Where a page is or wants to go, and the revision of the tallies that it has."""

    query: str = ""
    rank: NonNegativeInt | None = None
    since: int = 0


class _SeenHit(messages.Stretch):
    recording: str
    channel: PositiveInt | None
    decision: _Decision


class _Deciding(_Wanted):
    rank: NonNegativeInt
    seen: _SeenHit
    """So that no decision lands on another hit, or overwrites one unseen."""
    decision: _Decision
    with_rest: bool = False


class _Undoing(_Wanted):
    step: NonNegativeInt


class _Track(BaseModel):
    """The id of a sound."""

    recording: str
    channel: PositiveInt | None


class HitServer(LocalServer):
    def __init__(self, path: Path, port: int, corpus: Path | None) -> None:
        self.review = HitReview(path, corpus)
        super().__init__(partial(application, self.review), port)


def application(review: HitReview, token: str) -> flask.Flask:
    def audio_of(track_id: str) -> tuple[Path, int | None]:
        track = _Track.model_validate_json(track_id)
        return review.audio_of(track.recording), track.channel

    app = guarded_application(token, audio_of)

    @app.get("/")
    def page() -> str:
        return render("hit_review.html", review.path, {})

    @app.get("/hits")
    def hits() -> dict[str, Any]:
        wanted = _Wanted.model_validate(request.args.to_dict())
        return review.view(wanted.query, wanted.rank, wanted.since)

    @app.post("/decision")
    def decide() -> dict[str, Any]:
        wanted = _Deciding.model_validate_json(request.get_data())
        seen = ListedHit(wanted.query, score=0, **wanted.seen.model_dump())
        position = Position(wanted.query, wanted.rank)
        step, count, following = review.decide(position, seen, wanted.decision, wanted.with_rest)
        return review.view(*following, wanted.since) | {"step": step, "changed": count}

    @app.post("/undo")
    def undo() -> dict[str, Any]:
        wanted = _Undoing.model_validate_json(request.get_data())
        count, first = review.undo(wanted.step)
        query, rank = first or (wanted.query, wanted.rank)
        return review.view(query, rank, wanted.since) | {"changed": count}

    return app
