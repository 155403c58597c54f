"""The folder of the model es-base, for `headspan.load`."""
