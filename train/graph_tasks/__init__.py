"""The tasks on graphs: their data, labels, metrics and export."""
