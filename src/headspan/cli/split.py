"""`headspan split`: the standard splits of licensed treebanks."""

from typing import Annotated

from typer import Argument, Option

from headspan.cli.options import SkipBad
from headspan.files import STANDARD_STREAM, write_text
from headspan.formats.splits import TreebankName, write_splits


def split(
    treebank: Annotated[TreebankName, Argument(help="Which treebank.")],
    directory: Annotated[str, Argument(metavar="DIRECTORY", help="Your copy, as it was distributed.")],
    output_directory: Annotated[
        str, Option("--out", metavar="DIR", help="The directory for train.mrg, dev.mrg and test.mrg.")
    ],
    encoding: Annotated[str | None, Option(metavar="NAME", help="Default: UTF-8, and GB18030 for ctb.")] = None,
    skip_bad: SkipBad = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the files in --out.")] = False,
) -> None:
    """Make the standard splits of PTB, CTB 5.1, SPMRL or FTB from your own copy."""
    table = write_splits(
        treebank, directory, output_directory, encoding=encoding, skip_bad=skip_bad, overwrite=overwrite
    )
    write_text(STANDARD_STREAM, f"{table}\n")
