"""The translation of each aten op, by family. `table` collects them."""
