"""From a file to text boxes: pictures, PDFs, OCR, and the output of other OCR engines.

`files.py` is the way in: it chooses the reader for a file.
"""
