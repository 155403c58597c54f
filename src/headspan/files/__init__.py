"""Finding, reading and writing files."""

from headspan.files.folders import locking, make_folder, names_in
from headspan.files.names import (
    STANDARD_STREAM,
    PathName,
    Sources,
    check_not_input,
    display_name,
    find_files,
    is_gzip,
    suffix_of,
)
from headspan.files.output import gzip_member, replacing, write_members, write_text, writing, writing_parts
from headspan.files.reading import DEFAULT_ENCODING, checksum_of_files, read_lines, read_versioned_json

__all__ = [
    "DEFAULT_ENCODING",
    "STANDARD_STREAM",
    "PathName",
    "Sources",
    "check_not_input",
    "checksum_of_files",
    "display_name",
    "find_files",
    "gzip_member",
    "is_gzip",
    "locking",
    "make_folder",
    "names_in",
    "read_lines",
    "read_versioned_json",
    "replacing",
    "suffix_of",
    "write_members",
    "write_text",
    "writing",
    "writing_parts",
]
