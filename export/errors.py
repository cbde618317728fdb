"""The error that export raises."""


class ExportError(ValueError):
    """The module cannot be exported, or its file would be wrong. No file was written."""
