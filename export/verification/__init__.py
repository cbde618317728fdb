"""The last stage: the file is run and compared with the module."""
