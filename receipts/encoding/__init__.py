"""From text boxes to the graph that the model takes.

1. `segments.py` joins words into segments, and `layout.py` puts those in reading order.
2. `nodes.py`, `evidence.py` and `table_evidence.py` describe each segment, and `edges.py` links it
   to its neighbours.
3. `features.py` gathers these, and the codes of `characters.py`, into the model's inputs.
"""
