"""Made-up receipts in the styles of several countries, and pages that are no receipts."""

from random import Random

from ..datasets.examples import Example
from .other_pages import other_page
from .receipts import ReceiptMaker
from .typesetting import Design

_NO_RECEIPT = 0.1


def generate(random: Random, for_validation: bool = False) -> Example:
    """Return a made-up receipt with its answers, or now and then a page that is no receipt."""
    design = Design.draw(random, for_validation)
    if random.random() < _NO_RECEIPT:
        return other_page(random, design)
    return ReceiptMaker(random, design).make()
