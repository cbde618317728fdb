"""Keeps track of what the examples leave open, so that each possible answer can be tried."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Question:
    """A point at which the examples allow several answers.

    Attributes:
        options: How many answers there are.
        request: What to ask of the user if the module runs with more than one of them. Without a
            request, the first that runs will do.
    """

    options: int
    request: str | None


class Guesses:
    """Answers each question with its first option, unless `picks` gives another one's number."""

    def __init__(self, picks: Mapping[str, int] | None = None) -> None:
        self.picks = dict(picks or {})
        self.questions: dict[str, Question] = {}

    def choose(self, question: str, options: Sequence[T], request: str | None = None) -> T:
        """Return one of `options`, which go from the likeliest to the most cautious."""
        if len(options) > 1:
            self.questions[question] = Question(len(options), request)
        return options[min(self.picks.get(question, 0), len(options) - 1)]

    def alternatives(self, question: str) -> list["Guesses"]:
        """Return these guesses with each other answer to `question`."""
        others = set(range(self.questions[question].options)) - {self.picks.get(question, 0)}
        return [Guesses(self.picks | {question: pick}) for pick in sorted(others)]

    def cautious(self) -> "Guesses":
        """Return these guesses with the last option wherever any answer will do."""
        last = {
            name: question.options - 1
            for name, question in self.questions.items()
            if question.request is None
        }
        return Guesses(self.picks | last)
