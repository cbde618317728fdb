"""From the model's scores to typed values.

1. `span_scores.py` turns the scores of characters into probabilities of spans of text.
2. `choice.py` chooses one span for each field, such as the total, or finds the field absent.
3. `fields.py` makes a `Field` of it, with a value (`values.py`) and a confidence (`confidence.py`).
"""
