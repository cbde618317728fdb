"""The Open Inference Protocol (KServe v2) over HTTP, with its binary tensor extension.

A request's tensors are the model's inputs, under the names that they have in its file.
"""
