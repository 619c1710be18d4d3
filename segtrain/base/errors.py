"""The errors that users are meant to read."""


class SegtrainError(Exception):
    """A problem with the user's input or machine. The message is one line: the file, the cause and the remedy."""


class SettingsError(SegtrainError):
    """A wrong key or value in the settings."""


class UnusableDataError(SegtrainError):
    """A dataset that training cannot learn from, so that resuming would not help."""


class WriteError(SegtrainError):
    """A full disk or the like. The same command may go on from what was saved."""


class DamagedError(SegtrainError):
    """One of segtrain's own files is cut short or changed."""
