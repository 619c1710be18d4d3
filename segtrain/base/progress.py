"""How long jobs tell their caller what is happening."""


class Progress:
    """Receives a job's progress and messages. This class ignores them, and the command line's subclass shows them."""

    def start(self, label: str, total: float) -> None:
        """Begins a step, and ends the one before it."""

    def advance(self, amount: float = 1, note: str | None = None) -> None:
        pass

    def tell(self, message: str) -> None:
        """Shows a line about the work's progress that stays on the screen."""

    def note(self, message: str) -> None:
        """A line of the command's own output, such as how it read its input."""

    def warn(self, message: str) -> None:
        pass


class KeptWarnings(Progress):
    """Keeps the warnings of work that another process may do, for the one that has the screen."""

    def __init__(self) -> None:
        self._warnings: list[str] = []

    def warn(self, message: str) -> None:
        self._warnings.append(message)

    def tell_to(self, progress: Progress) -> None:
        for message in self._warnings:
            progress.warn(message)


def tell_lines(heading: str, lines: list[str], progress: Progress) -> None:
    """Shows the first line beside the heading, and the others below it."""
    for number, line in enumerate(lines):
        progress.note(f"  {line}" if number else f"{heading}: {line}")
