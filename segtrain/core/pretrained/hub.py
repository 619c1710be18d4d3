"""Files of one revision of a model on the Hugging Face hub. What is in the local cache needs no network."""

import errno
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub import errors
from tqdm import tqdm

from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress

_REFUSED_STATUSES = (401, 403, 404)
_DISK_ERRORS = (errno.ENOSPC, errno.EACCES, errno.EROFS, errno.EDQUOT)


class HubModel:
    def __init__(self, name: str, revision: str | None, progress: Progress) -> None:
        """Without a `revision`, the first file settles it: the cached one, or else the newest."""
        self.revision = revision
        self._name = name
        self._progress = progress

    def file(self, file_name: str) -> Path | None:
        """None if the model has no such file."""
        try:
            found = huggingface_hub.try_to_load_from_cache(self._name, file_name, revision=self.revision)
            if found is None:
                found = self._download(file_name)
        except errors.RemoteEntryNotFoundError:
            return None
        except Exception as error:  # The HTTP library's own errors share no base with the hub's.
            raise SegtrainError(f"{self._name}: {self._cause_and_remedy(error)}") from error
        if not isinstance(found, str):  # The cache remembers that there is none.
            return None
        self.revision = Path(found).parent.name
        return Path(found)

    def _download(self, file_name: str) -> str:
        progress = self._progress
        label = f"Downloading {self._name}"

        class Bar(tqdm):
            def __init__(self, *_: Any, total: float | None = None, initial: float = 0, **__: Any) -> None:
                super().__init__(total=total, disable=True)
                progress.start(label, (total or 0) - initial)

            def update(self, n: float | None = 1) -> None:
                progress.advance(n or 0)

        with _without_logging():
            return huggingface_hub.hf_hub_download(self._name, file_name, revision=self.revision, tqdm_class=Bar)

    def _cause_and_remedy(self, error: Exception) -> str:
        if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
            return f"it cannot be stored ({error.strerror}); set HF_HOME to a folder with room"
        if isinstance(error, errors.GatedRepoError):
            return "its publisher restricts access; accept the terms on its hub page, and set HF_TOKEN"
        if isinstance(error, errors.RevisionNotFoundError):
            return f"the hub no longer has its revision {self.revision}; give --pretrained a folder with a copy of it"
        if isinstance(error, errors.HFValidationError) or _is_refusal(error) or _is_refusal(error.__cause__):
            cause = "there is no such folder, and the Hugging Face hub offers no such model"
            return f"{cause}; check the name, as in openai/whisper-base"
        cause = "it is neither a folder nor in the local cache, and the Hugging Face hub cannot be reached"
        remedy = "unset HF_HUB_OFFLINE" if huggingface_hub.is_offline_mode() else "connect to the network once"
        return f"{cause}; check the name, {remedy}, or give --pretrained a folder with a copy of the model"


def _is_refusal(error: BaseException | None) -> bool:
    return isinstance(error, errors.HfHubHTTPError) and error.response.status_code in _REFUSED_STATUSES


@contextmanager
def _without_logging() -> Iterator[None]:
    logger = logging.getLogger("huggingface_hub")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
