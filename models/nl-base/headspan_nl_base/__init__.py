"""The folder of the model nl-base, for `headspan.load`."""
