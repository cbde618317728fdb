"""The second stage: the module as a graph of torch's aten ops, with every count left free."""
