"""`headspan export`: convert a trained model to run without PyTorch."""

from typing import Annotated

from typer import Argument, Option

from headspan.cli import options
from headspan.export import export as export_model
from headspan.files import DEFAULT_ENCODING, STANDARD_STREAM, write_text
from headspan.models.config import TokenizerChoice
from headspan.scoring import DEFAULT_PARAMETERS
from headspan.trees import read_entries


def export(
    model: Annotated[str, Argument(metavar="MODEL", help="A trained model: en-base, a directory or hf:owner/name.")],
    out: Annotated[str, Option(metavar="DIR", help="The directory for the exported model.")],
    dev: Annotated[
        list[str] | None, Option(metavar="FILE", help="Trees to score on, before and after. May repeat.")
    ] = None,
    calibrate: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Trees that calibrate the int8 ranges. Default: a bundled sample."),
    ] = None,
    params: options.Params = DEFAULT_PARAMETERS,
    tokenizer: Annotated[TokenizerChoice, Option(help="The tokenizer for raw text. auto keeps the model's.")] = "auto",
    temperature: Annotated[
        float | None, Option(help="Divide all scores by this, to calibrate the confidences.")
    ] = None,
    threshold: Annotated[
        float | None, Option(help="The confidence at which mbr keeps a bracket. Default: 0.5.")
    ] = None,
    keep_adapter: Annotated[
        bool, Option("--keep-adapter", help="Leave an adapter's encoder out, for its users to download.")
    ] = False,
    package: Annotated[bool, Option("--package", help="Make --out a project that pip installs.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the exported model in --out.")] = False,
    encoding: options.Encoding = DEFAULT_ENCODING,
    remove_star_leaves: options.RemoveStarLeaves = False,
    threads: options.Threads = None,
) -> None:
    """Turn a trained model into a small, fast one that needs no PyTorch, with a card."""
    gold, calibration = (
        read_entries(files, encoding=encoding, remove_star_leaves=remove_star_leaves) if files else ()
        for files in (dev, calibrate)
    )
    comparison = export_model(
        model,
        out,
        dev=gold,
        calibration=calibration,
        params=params,
        tokenizer=tokenizer,
        temperature=temperature,
        threshold=threshold,
        keep_adapter=keep_adapter,
        package=package,
        encoding=encoding,
        overwrite=overwrite,
        threads=threads,
    )
    if comparison:
        write_text(STANDARD_STREAM, f"{comparison}\n")
