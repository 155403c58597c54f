"""The folder of the model id-base, for `headspan.load`."""
