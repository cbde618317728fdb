"""Made-up receipts, tickets and invoices of many countries, and pages that are no receipts."""

from random import Random

from ..datasets.examples import Example
from .draft import Draft
from .invoices import print_hotel_bill, print_invoice
from .other_pages import print_other_page
from .receipts import print_card_slip, print_receipt, print_ticket
from .typesetting import Design

# The percentage of each kind of document.
_SHARES = {
    print_receipt: 56,
    print_invoice: 22,
    print_hotel_bill: 5,
    print_card_slip: 4,
    print_ticket: 5,
    print_other_page: 8,
}


def generate(random: Random, for_validation: bool = False) -> Example:
    """Return a made-up receipt with its answers, or now and then a page that is no receipt."""
    (print_document,) = random.choices(list(_SHARES), list(_SHARES.values()))
    is_letter_sized = print_document in (print_invoice, print_hotel_bill)
    draft = Draft(random, Design.draw(random, for_validation), is_letter_sized)
    print_document(draft)
    return draft.example()
