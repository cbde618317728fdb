"""A document with its answers, which is all the labelling that field extraction needs."""

from dataclasses import dataclass

from ....receipts.document import Document


@dataclass(frozen=True, slots=True)
class Example:
    """A document and its right answers. A field that the document lacks has no entry."""

    name: str
    document: Document
    answers: dict[str, str]

    @property
    def shop(self) -> str:
        """The company, in a form that is the same on all of its receipts."""
        return "".join(self.answers.get("company", "").casefold().split())
