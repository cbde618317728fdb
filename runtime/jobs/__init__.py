"""Batch jobs: any number of inputs to one output, with nothing lost on the way."""
