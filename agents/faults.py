"""What an agent can do wrong in a game, and how the user is told where to see it again."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

from kortspil.envs.arrays import Ints
from kortspil.envs.core.games import Games, checked_action, checked_actions
from kortspil.errors import AgentError, InputError


class Fault(NamedTuple):
    agent: str
    problem: str
    stream: str
    seed: int
    game: int
    move: int  # Counted from 1, over all seats.

    @classmethod
    def at_next_move(cls, games: Games, row: int, agent: str, problem: str) -> Self:
        stream, seed, number = games.deal_of(row)
        return cls(agent, problem, stream.name.lower(), seed, number, int(games.moves[row]) + 1)

    def __str__(self) -> str:
        return (
            f"Agent {self.agent!r} {self.problem} at move {self.move} of "
            f"{self.stream} game {self.game} under seed {self.seed}."
        )


class BatchError(Exception):
    """Says at which indices of a batch an agent raised the error that caused this one."""

    def __init__(self, indices: Ints) -> None:
        super().__init__(indices)
        self.indices = indices


class AnswerError(InputError):
    """What an agent gave is no action, or not one for each observation."""

    def __init__(self, problem: str, cause: Exception) -> None:
        super().__init__(cause)
        self.problem = problem


def action_from(answer: Any, count: int) -> int:
    try:
        return checked_action(answer, count)
    except InputError as error:
        raise AnswerError("gave no action", error) from None


def actions_from(answer: Any, count: int) -> Ints:
    try:
        return checked_actions(answer, count)
    except ValueError as error:
        raise AnswerError("gave no actions", error) from None


@contextmanager
def blaming(indices: Ints) -> Iterator[None]:
    """Puts any error down to these indices of a batch, or to those of them that it names."""
    try:
        yield
    except BatchError as error:
        raise BatchError(indices[error.indices]) from error.__cause__
    except Exception as error:
        raise BatchError(indices) from error


def crash_of(agent: str, games: Games, rows: Ints, error: BaseException) -> AgentError:
    """For an error that an agent raised when it was asked about these games."""
    if isinstance(error, BatchError) and error.__cause__:
        rows, error = rows[error.indices], error.__cause__
    if isinstance(error, AgentError):  # It could not be built.
        return AgentError(str(error))
    if isinstance(error, AnswerError):
        return AgentError(f"{Fault.at_next_move(games, rows[0], agent, error.problem)} {error}")
    problem = " ".join(f"raised {type(error).__name__}: {error}".split())
    more = len(set(rows.tolist())) - 1
    others = f" It was asked about {more} more games at once." if more else ""
    return AgentError(f"{Fault.at_next_move(games, rows[0], agent, problem)}{others}")
