"""From a file to text boxes: pictures, PDFs, OCR, and the output of other OCR engines."""
