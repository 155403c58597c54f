"""`python -m headspan` runs the same program as `headspan`."""

from headspan.cli import main

main()
