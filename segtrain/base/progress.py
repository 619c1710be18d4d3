"""How long jobs tell their caller what is happening."""


class Progress:
    """Ignores everything. The command line shows it."""

    def start(self, label: str, total: float) -> None:
        """Begins a step, and ends the one before it."""

    def advance(self, amount: float = 1, note: str | None = None) -> None:
        pass

    def tell(self, message: str) -> None:
        """A line that stays on the screen."""

    def note(self, message: str) -> None:
        """A line of the command's own output, such as how it read its input."""

    def warn(self, message: str) -> None:
        pass


def tell_lines(heading: str, lines: list[str], progress: Progress) -> None:
    """The first beside the heading, and the others below it."""
    for number, line in enumerate(lines):
        progress.note(f"  {line}" if number else f"{heading}: {line}")
