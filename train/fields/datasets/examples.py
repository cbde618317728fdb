"""A document with its answers, which is all the labelling that field extraction needs."""

from dataclasses import dataclass

from ....receipts.document import Document


@dataclass(frozen=True, slots=True)
class Example:
    """A receipt and its gold strings. A field that it lacks has no entry."""

    name: str
    document: Document
    answers: dict[str, str]

    @property
    def shop(self) -> str:
        return "".join(self.answers.get("company", "").casefold().split())
