import time

from gnnserve.receipts import Box, Document
from gnnserve.receipts.encoding.layout import lay_out


def layout_of(text):
    return lay_out(Document((Box(text, (0, 0, 900, 20)),)), join=True)


def test_accents_are_composed_and_spaces_tidied():
    assert layout_of(" CAFE\u0301 \u00a0 CRE\u0300ME\t").text == "CAF\u00c9 CR\u00c8ME "


def test_a_long_run_of_combining_marks_takes_little_time():
    began = time.process_time()
    layout = layout_of("a" + "\u0301\u0323" * 99_000)
    assert time.process_time() - began < 2  # Normalised in one piece, it takes over a minute.
    assert len(layout.text) > 198_000
