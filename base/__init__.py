"""What every other package builds on: error types, JSON, paths, tables and atomic writes."""
