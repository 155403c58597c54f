"""The folder of the model fr-base, for `headspan.load`."""
