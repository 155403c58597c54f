"""What can go wrong with a pattern."""

from headspan.errors import UsageError

_CONTEXT_LENGTH = 50  # characters on either side of the error position


class PatternError(UsageError):
    """A pattern is malformed. `position` is the offset of the fault in it."""

    def __init__(self, pattern: str, position: int, cause: str) -> None:
        super().__init__(pattern, position, cause)
        self.pattern, self.position, self.cause = pattern, position, cause

    def __str__(self) -> str:
        return "\n".join(self.list_lines())

    def list_lines(self) -> list[str]:
        """Return the message, the part of the pattern around the error, and a caret below the error."""
        from rich.cells import cell_len

        line = "".join(char if char.isprintable() else " " for char in self.pattern)
        before, after = line[: self.position], line[self.position :]
        before = before if len(before) <= _CONTEXT_LENGTH else f"...{before[-_CONTEXT_LENGTH:]}"
        after = after if len(after) <= _CONTEXT_LENGTH else f"{after[:_CONTEXT_LENGTH]}..."
        message = f"the pattern, at character {self.position + 1}: {self.cause}"
        return [message, f"  {before}{after}", f"  {' ' * cell_len(before)}^"]


class RunawayError(UsageError):
    """A pattern was stopped, because it needs far more work on one tree than any useful pattern does."""
