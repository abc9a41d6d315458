"""The lines of a deal file, from which each format's reader takes as many as it needs."""

from pathlib import Path

from kortspil.files import read_lines


class DealLines:
    """Skips comments, and reads at most one line ahead."""

    def __init__(self, path: Path | str) -> None:
        self.path = path
        self.number = 0  # Of the line that was last looked at.
        self._rest = (each for each in read_lines(Path(path)) if not each[1].startswith("#"))
        self._next: str | None = None

    @property
    def place(self) -> str:
        return f"{self.path}, line {self.number}"

    def peek(self) -> str:
        """The next line, or an empty one at the end of the file."""
        if self._next is None:
            self.number, self._next = next(self._rest, (self.number, ""))
        return self._next

    def take(self) -> str:
        line, self._next = self.peek(), None
        return line
