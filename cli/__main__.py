"""Runs the command as `python -m gnnserve.cli`."""

from . import main

main()
