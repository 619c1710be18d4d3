"""The hits of a search under review: listing them by query, saving decisions, and taking those back."""

import threading
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from segtrain.alignments.edits.saving import Signature, signature_of
from segtrain.base.errors import SegtrainError
from segtrain.base.settings import TextSettings
from segtrain.base.storage.checksums import checksum_or_zero
from segtrain.base.storage.folder import OutputFolder, output_folder
from segtrain.search import decisions
from segtrain.search.decisions import CONFIRMED, DECISIONS, REJECTED, UNDECIDED, ListedHit
from segtrain.search.hits import HITS, StoredSearch
from segtrain.search.sources import SOURCES, format_sources
from segtrain.text.pronunciation import Pronouncer

_PAGE_HITS = 100


class Position(NamedTuple):
    query: str
    rank: int
    """Among the query's hits, from 0."""


class Tally(NamedTuple):
    confirmed: int
    rejected: int
    undecided: int


class _Step(NamedTuple):
    """What one key changed, by rank."""

    query: str
    before: dict[int, ListedHit]
    decision: str


class HitReview:
    """What the server of a search's review reads and saves through.

    Threads may share one. Each call first looks at the files, so it follows a spreadsheet and a new search.
    """

    def __init__(self, path: Path, corpus: Path | None) -> None:
        self.path = path
        self._corpus = corpus
        self._lock = threading.RLock()
        self._steps: list[_Step] = []
        self._revision = 0
        self._hits_signature: Signature | None = None
        self._decisions_signature: Signature | None = None
        self._follow_folder()

    def _follow_folder(self) -> None:
        if (signature := signature_of(self.path, [HITS, SOURCES])) != self._hits_signature:
            self._read_hits()
            self._hits_signature = signature
            self._decisions_signature = None
        if (signature := signature_of(self.path, [DECISIONS])) != self._decisions_signature:
            self._read_decisions()
            self._decisions_signature = signature

    def _read_hits(self) -> None:
        search = StoredSearch(self.path, self._corpus)
        by_query = defaultdict(list)
        for hit in decisions.read_hits(self.path / HITS, search.sources):
            by_query[hit.query].append(hit)
        self._search = search
        self._found = {query: decisions.best_first(hits) for query, hits in by_query.items()}

    def _read_decisions(self) -> None:
        stored, self._users_columns = self._search.decisions()
        queries = _present_spellings({hit.query for hit in stored}, self._found)
        by_query = defaultdict(list)
        for hit in stored:
            by_query[queries[hit.query]].append(hit)
        self._listed = dict(self._found)
        self._tallies = {query: Tally(0, 0, len(hits)) for query, hits in self._found.items()}
        self._rows: dict[str, str] = {}
        """Each query's part of the file, so that a save formats only one query."""
        self._changed_at: dict[str, int] = {}
        for query, decided in by_query.items():
            hits = decisions.with_decisions(self._found.get(query, []), decided)
            self._take(query, hits, decisions.format_rows(hits))
        self._revision += 1
        self._first_revision = self._revision

    def _take(self, query: str, hits: list[ListedHit], rows: str) -> None:
        counts = Counter(hit.decision for hit in hits)
        self._listed[query] = hits
        self._tallies[query] = Tally(counts[CONFIRMED], counts[REJECTED], counts[UNDECIDED])
        self._rows[query] = rows
        self._revision += 1
        self._changed_at[query] = self._revision

    def total(self) -> Tally:
        with self._lock:
            return Tally(*map(sum, zip(Tally(0, 0, 0), *self._tallies.values())))

    def audio_of(self, recording: str) -> Path:
        with self._lock:
            search = self._search
            # With --corpus, an unknown name is looked up among its files, so only a hit's recording may be named.
            is_listed = recording in search.sources or any(
                hit.recording == recording for hits in self._listed.values() for hit in hits
            )
        if not is_listed:
            raise SegtrainError(f"{self.path}: it has no hit in {recording[:150]!r}; load the page again")
        return search.audio_of(recording)

    def view(self, query: str, rank: int | None, since: int) -> dict[str, Any]:
        """A page of hits around one, and the tallies that have changed since a revision.

        Without a rank, it is the query's first undecided hit. Without such a query, it is the first of all.
        """
        with self._lock:
            self._follow_folder()
            is_whole = since < self._first_revision
            changed = self._tallies if is_whole else [name for name, at in self._changed_at.items() if at > since]
            view = {
                "revision": self._revision,
                "isWhole": is_whole,
                "tallies": [{"query": name} | self._tallies[name]._asdict() for name in changed],
                "total": self.total()._asdict(),
            }
            if not self._listed:
                return view | {"hits": []}
            if query not in self._listed:
                start = Position(next(iter(self._listed)), 0)
                query, rank = self._undecided_from(start) or start
            hits = self._listed[query]
            rank = next(_undecided_ranks(hits, 0), 0) if rank is None else min(rank, len(hits) - 1)
            first = rank - rank % _PAGE_HITS
            found_count = len(self._found.get(query, ()))
            page = [
                hit._asdict() | {"rank": number, "isEarlier": number >= found_count}
                for number, hit in enumerate(hits[first : first + _PAGE_HITS], first)
            ]
            return view | {"query": query, "rank": rank, "count": len(hits), "hits": page}

    def _undecided_from(self, position: Position) -> Position | None:
        """Goes on through the later queries, and round to any hits that were passed over."""
        queries = list(self._listed)
        number = queries.index(position.query)
        others = (Position(query, 0) for query in (*queries[number + 1 :], *queries[: number + 1]))
        for query, first in (position, *others):
            if self._tallies[query].undecided:
                for rank in _undecided_ranks(self._listed[query], first):
                    return Position(query, rank)
        return None

    def decide(self, at: Position, seen: ListedHit, decision: str, with_rest: bool) -> tuple[int, int, Position]:
        """Saves a decision on the hit that a page has `seen` there, or on all undecided ones from it on.

        Returns the number of the step, how many hits it decided, and where the page goes next.
        """
        with self._saving() as folder:
            hits = self._listed.get(at.query, [])
            if at.rank >= len(hits) or not hits[at.rank].is_same_as(seen):
                raise SegtrainError("Another search or program has changed the hits meanwhile. Listen again.")
            present = hits[at.rank].decision
            if not with_rest and present not in (seen.decision, decision):
                change = f"{present} this hit" if present else "taken back the decision on this hit"
                raise SegtrainError(f"Another tab or program has {change} meanwhile. To overrule that, decide again.")
            ranks = _undecided_ranks(hits, at.rank) if with_rest else [at.rank]
            step = _Step(at.query, {rank: hits[rank] for rank in ranks if hits[rank].decision != decision}, decision)
            self._save(folder, at.query, dict.fromkeys(step.before, decision))
            self._steps.append(step)
            following = self._undecided_from(at) if decision else None
            return len(self._steps) - 1, len(step.before), following or at

    def undo(self, number: int) -> tuple[int, Position | None]:
        """Takes a step back, but for hits that were changed since. Returns how many hits, and the first of them."""
        with self._saving() as folder:
            if number >= len(self._steps):
                raise SegtrainError("There is no such step to undo.")
            query, before, decision = self._steps[number]
            hits = self._listed.get(query, [])
            earlier = {
                rank: hit.decision
                for rank, hit in before.items()
                if rank < len(hits) and hits[rank].is_same_as(hit) and hits[rank].decision == decision
            }
            self._save(folder, query, earlier)
            return len(earlier), Position(query, min(earlier)) if earlier else None

    @contextmanager
    def _saving(self) -> Iterator[OutputFolder]:
        """Locks out other threads and commands, and reads what they have saved."""
        with self._lock, output_folder(self.path) as folder:
            self._follow_folder()
            yield folder

    def _save(self, folder: OutputFolder, query: str, changes: Mapping[int, str]) -> None:
        """Replaces the whole file at once. If that fails, the list stays as the file is."""
        if not changes:
            return
        hits = list(self._listed[query])
        for rank, decision in changes.items():
            hits[rank] = hits[rank]._replace(decision=decision)
        # In an earlier release's folder, only the frames tell of the recordings, and the next search replaces them.
        if self._search.sources and not (self.path / SOURCES).exists():
            folder.write(SOURCES, format_sources(self._search.sources))
            self._hits_signature = signature_of(self.path, [HITS, SOURCES])
        rows = self._rows | {query: decisions.format_rows(hits)}
        with folder.open(DECISIONS, edited_checksum=checksum_or_zero(self.path / DECISIONS)) as write:
            write(decisions.format_header(self._users_columns))
            for name in filter(rows.__contains__, self._listed):
                write(rows[name])
        self._decisions_signature = signature_of(self.path, [DECISIONS])
        self._take(query, hits, rows[query])


def _undecided_ranks(hits: list[ListedHit], first: int) -> Iterator[int]:
    return (rank for rank in range(first, len(hits)) if not hits[rank].decision)


def _present_spellings(decided: set[str], searched: Collection[str]) -> dict[str, str]:
    """For each decided query, the one of the latest search that differs at most in case and punctuation."""
    pronouncer = Pronouncer(TextSettings())

    def key(query: str) -> tuple[str, ...]:
        return tuple(pronouncer.key(word) or word for word in query.split())

    by_key = {key(query): query for query in searched} if decided.difference(searched) else {}
    return {query: query if query in searched else by_key.get(key(query), query) for query in decided}
