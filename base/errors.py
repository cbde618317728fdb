"""The errors that say whose fault a failure is. Any other exception is a bug in gnnserve."""


class InputError(ValueError):
    """The caller's input is at fault. Over HTTP it is a 4xx, and in a job a failed row."""


class TooLargeError(InputError):
    """Input that is well formed but past a stated limit. Over HTTP it is a 413."""


class ModelError(ValueError):
    """The machine or the model is at fault, as when memory runs out or a device fails.

    Over HTTP it is a logged 5xx. It stops a job, which can then be resumed.
    """


class OutOfMemoryError(ModelError):
    """An allocation failed while the model ran. A smaller batch may still fit."""
