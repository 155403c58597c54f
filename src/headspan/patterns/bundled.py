"""The bundled file of named patterns."""

from functools import cache
from pathlib import Path

from headspan.files.toml import TomlFile

BUNDLED_FILE = Path(__file__).with_name("named.toml")
ABBREVIATIONS_TABLE = "abbreviations"


@cache
def load_bundled_file() -> TomlFile:
    """Return the parsed `BUNDLED_FILE`."""
    return TomlFile(BUNDLED_FILE)


def list_bundled_names() -> list[str]:
    """Return the names of the bundled patterns."""
    return [name for name in load_bundled_file().content if name != ABBREVIATIONS_TABLE]
