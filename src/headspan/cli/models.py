"""`headspan models`: the catalog."""

from headspan.cli import options
from headspan.cli.output import print_result
from headspan.models.descriptions import describe_catalog


def models(as_json: options.AsJson = False) -> None:
    """List the models that are installed, and those that can be installed."""
    table = describe_catalog()
    print_result({"models": table.to_records()}, [table], as_json)
