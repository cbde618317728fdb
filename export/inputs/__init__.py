"""The first stage: how the module is called, what its axes count, and inputs to try it on."""
