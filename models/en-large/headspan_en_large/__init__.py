"""The folder of the model en-large, for `headspan.load`."""
