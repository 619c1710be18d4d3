"""Files of one revision of a model on the Hugging Face hub. What is in the local cache needs no network."""

import errno
import logging
from collections.abc import Sequence
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub import errors
from tqdm import tqdm

from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress

_DISK_ERRORS = (errno.ENOSPC, errno.EACCES, errno.EROFS, errno.EDQUOT)


class HubModel:
    """Gives a model's files from the hub's local cache, and downloads those that are missing."""

    def __init__(self, name: str, revision: str | None, progress: Progress, option: str) -> None:
        """Without a `revision`, the first file settles it: the cached one, or else the newest.

        `option` is the one that would take a folder in its place.
        """
        self._use_a_copy = f"give {option} a folder with a copy of the model"
        self.revision = revision
        self._name = name
        self._progress = progress
        self._has_found_a_file = False

    def files(self, *file_names: str, optional: bool = False) -> list[Path]:
        """The paths of those alternative files that the model has. `optional` ones may be missing when offline."""
        try:
            return self._find(file_names, optional)
        except Exception as error:  # The HTTP library's own errors share no base with the hub's.
            raise SegtrainError(f"{self._name}: {self._cause_and_remedy(error)}") from error

    def _find(self, file_names: Sequence[str], optional: bool) -> list[Path]:
        with suppress(errors.CachedRepoTreeNotFoundError):  # `hf download` leaves a list of all the model's files.
            listing = {file.path for file in huggingface_hub.get_cached_repo_tree(self._name, revision=self.revision)}
            return self._fetched([name for name in file_names if name in listing])
        # Only the hub knows whether a file that is not in the cache exists, so it is asked only if none is there.
        cached = [name for name in file_names if isinstance(self._in_cache(name), str)]
        try:
            return self._fetched(cached or file_names)
        except errors.LocalEntryNotFoundError as error:
            if not optional or not _is_unreachable(error):
                raise
        cause = f"the cache has no {' or '.join(file_names)}, and the hub cannot be reached"
        self._progress.warn(f"{self._name}: {cause}, so the model is taken to have none; connect once to be sure")
        return []

    def _in_cache(self, file_name: str) -> object:
        """The file's path, or a mark that the model has no such file, or None if the cache does not know."""
        return huggingface_hub.try_to_load_from_cache(self._name, file_name, revision=self.revision)

    def _fetched(self, file_names: Sequence[str]) -> list[Path]:
        paths = []
        for name in file_names:
            found = self._in_cache(name) or self._download(name)
            if isinstance(found, str):
                paths.append(Path(found))
                self.revision = Path(found).parent.name
                self._has_found_a_file = True
        return paths

    def _download(self, file_name: str) -> str | None:
        """The downloaded file's path, or None if the model has no such file."""
        bar = _bar_class(self._progress, f"Downloading {self._name}")
        logger = logging.getLogger("huggingface_hub")
        level = logger.level
        logger.setLevel(logging.CRITICAL)
        try:
            return huggingface_hub.hf_hub_download(self._name, file_name, revision=self.revision, tqdm_class=bar)
        except errors.RemoteEntryNotFoundError:
            return None
        except errors.LocalEntryNotFoundError as error:
            # A mirror may not say what it has not found. After a first file, it cannot be the model itself.
            if self._has_found_a_file and _status(error) == HTTPStatus.NOT_FOUND:
                return None
            raise
        finally:
            logger.setLevel(level)

    def _cause_and_remedy(self, error: Exception) -> str:
        if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
            return f"it cannot be stored ({error.strerror}); set HF_HOME to a folder with room"
        if isinstance(error, errors.GatedRepoError):
            return "its publisher restricts access; accept the terms on its hub page, and set HF_TOKEN"
        if isinstance(error, errors.RevisionNotFoundError):
            return f"the hub no longer has its revision {self.revision}; {self._use_a_copy}"
        if isinstance(error, errors.HFValidationError | errors.RepositoryNotFoundError):
            cause = "there is no such folder, and the Hugging Face hub offers no such model"
            return f"{cause}; check the name, as in openai/whisper-base"
        if _is_unreachable(error):
            cause = "it is neither a folder nor in the local cache, and the Hugging Face hub cannot be reached"
            remedy = "unset HF_HUB_OFFLINE" if huggingface_hub.is_offline_mode() else "connect to the network once"
            return f"{cause}; check the name, {remedy}, or {self._use_a_copy}"
        if status := _status(error):
            return _explained_status(status, self._use_a_copy)
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        return f"its download failed ({cause}); run the command again, or {self._use_a_copy}"


def _status(error: Exception) -> int | None:
    """The HTTP status of the hub's answer, if there was one."""
    for failure in (error, error.__cause__):
        if isinstance(failure, errors.HfHubHTTPError):
            return int(failure.response.status_code)
    return None


def _is_unreachable(error: Exception) -> bool:
    """Whether the hub gave no answer. If it did, its client raises the same class, with the answer as the cause."""
    has_answer = _status(error) or isinstance(error.__cause__, errors.FileMetadataError)
    return isinstance(error, errors.LocalEntryNotFoundError) and not has_answer


def _explained_status(status: int, use_a_copy: str) -> str:
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return "the Hugging Face hub has had too many requests from this address; wait a few minutes, or set HF_TOKEN"
    if status == HTTPStatus.UNAUTHORIZED:
        return "the Hugging Face hub refuses the token; renew or unset HF_TOKEN, or run hf auth logout"
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return f"the Hugging Face hub is out of order (HTTP {status}); try again later, or {use_a_copy}"
    cause = f"there is no such folder, and the request to the Hugging Face hub was refused (HTTP {status})"
    return f"{cause}; check the name, HF_TOKEN and any proxy, or {use_a_copy}"


def _bar_class(progress: Progress, label: str) -> type:
    """A tqdm class that passes one file's download on to `progress`.

    Xet makes a bar for the bytes received and one for those written, and the further one is shown.
    """
    shown = 0.0

    class Bar(tqdm):
        def __init__(self, *_: Any, total: float | None = None, initial: float = 0, **__: Any) -> None:
            super().__init__(total=total, disable=True)
            self._size = (total or 0) - initial
            self._done = 0.0
            progress.start(label, self._size)

        def update(self, n: float | None = 1) -> None:
            nonlocal shown
            self._done = min(self._done + (n or 0), self._size)
            if self._done > shown:
                progress.advance(self._done - shown)
                shown = self._done

    return Bar
