"""From the model's scores to typed values.

1. `span_scores.py` turns the scores of characters into probabilities of spans of text.
2. `choice.py` chooses one span for each field, such as the total, or finds the field absent.
3. `cells.py` finds the cells of `tables.py`, such as an item's amount, and `rows.py` groups them.
4. `sums.py` prefers, among close candidates, the reading for which `equations.py` holds.
5. `fields.py` makes a `Field` of each choice, with a value (`values.py`) and a confidence
   (`confidence.py`).

`reading.py` takes steps 1 to 4, and `receipt.py` takes the last.
"""
