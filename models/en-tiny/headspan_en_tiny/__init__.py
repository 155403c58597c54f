"""The folder of the model en-tiny, for `headspan.load`."""
