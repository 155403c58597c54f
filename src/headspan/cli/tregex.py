"""`headspan tregex`: the drop-in for Tregex's command line.

Tregex's flags are whole words after one hyphen, so they are read here, and not by Typer.
"""

import re
import sys
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import Annotated

from typer import Argument

from headspan import heads
from headspan.corpus import Corpus
from headspan.errors import FileError, UsageError, format_unknown_name
from headspan.files import DEFAULT_ENCODING, STANDARD_STREAM, find_files, open_output, read_lines
from headspan.formats import ReadOptions, open_corpus
from headspan.patterns import Pattern
from headspan.search import tregex as original

SETTINGS = {"ignore_unknown_options": True, "allow_interspersed_args": False, "help_option_names": ["--help"]}

_Flags = dict[str, list[str]]

_VALUE_COUNTS = {
    **dict.fromkeys(["-C", "-f", "-filter", "-n", "-o", "-q", "-s", "-t", "-u", "-v", "-w", "-W", "-x"], 0),
    **dict.fromkeys(["-e", "-encoding", "-h", "-hf", "-i", "-macros"], 1),
    **dict.fromkeys(["-extract", "-extractFile"], 2),
}
_UNSUPPORTED_FLAGS = {
    "-T": "it is for debugging Tregex",
    "-k": "it has no effect in Tregex",
    "-hfArg": "no head finder here takes an argument",
    "-trf": "it names a Java class; `headspan search` reads treebanks without their function tags and empty elements",
}
_FORMATTERS = {"-u": original.format_label, "-s": original.format_one_line, "-t": original.format_tagged_words}
_HEAD_FINDERS = {
    "CollinsHeadFinder": "collins",
    "ModCollinsHeadFinder": "modcollins",
    "ChineseHeadFinder": "chinese",
    "FrenchHeadFinder": "french",
    "DybroFrenchHeadFinder": "french_dybro",
    "NegraHeadFinder": "negra",
}


def tregex(
    arguments: Annotated[list[str], Argument(metavar="[FLAGS] PATTERN FILE...", help="Treebank files or folders.")],
) -> None:
    """Tregex, with its flags, counting and output.

    \b
    -C          print only the number of matches
    -o, -q      one match for each node, or for each tree
    -s, -t, -u  print a node on one line, as tagged words, or as its label
    -w, -W      print the whole tree in place of the match, or before it
    -h NAME     print the node with that name; may be repeated
    -n, -f      print the tree's number, or the file's name, with each match
    -x          print tree:node, which -extract CODE FILE and -extractFile CODES FILE look up
    -v          print the trees that have no match
    -i FILE     read the pattern from a file
    -filter     read the trees from standard input
    -e SUFFIX, -encoding NAME, -macros FILE, -hf CLASS

    -T, -k, -hfArg and -trf are left out.
    """
    flags, rest = _parse_flags(arguments)
    encoding = flags.get("-encoding", [DEFAULT_ENCODING])[-1]
    if values := flags.get("-extract") or flags.get("-extractFile"):
        codes = values[:1] if "-extract" in flags else "".join(read_lines(values[0], encoding)).split()
        with open_output(STANDARD_STREAM) as stream:
            stream.writelines(original.extract_subtrees(codes, _open_treebanks([values[1]], encoding)))
        return
    if "-i" not in flags and not rest:
        raise UsageError("give a pattern, or -i and a file that holds one")
    text = "".join(read_lines(flags["-i"][-1], encoding)) if "-i" in flags else rest.pop(0)
    for file in flags.get("-macros", []):
        text = _expand_macros(text, file, encoding)
    run = original.Tregex(
        Pattern(text, distinct="-o" in flags),
        format_node=next(
            (formatter for flag, formatter in _FORMATTERS.items() if flag in flags), original.format_indented
        ),
        handles=flags.get("-h", ()),
        head_finder=_load_head_finder(flags.get("-hf", ["CollinsHeadFinder"])[-1]),
        is_quiet="-C" in flags,
        shows_codes="-x" in flags,
        shows_files="-f" in flags and "-filter" not in flags,
        shows_numbers="-n" in flags,
        prints_only_root="-w" in flags,
        prints_root_first="-W" in flags,
        once_per_tree="-q" in flags,
        is_inverted="-v" in flags,
    )
    with open_output(STANDARD_STREAM) as stream:
        files = _find_inputs(flags, rest)
        stream.writelines(run.run(_open_treebanks(files, encoding, keep_function_tags=run.pattern.names_function_tag)))
    if not run.is_quiet and not run.shows_codes:
        print(f"There were {run.match_count} matches in total.", file=sys.stderr)


def _parse_flags(arguments: list[str]) -> tuple[_Flags, list[str]]:
    flags: _Flags = {}
    rest, pending = [], iter(arguments)
    for argument in pending:
        if argument in _UNSUPPORTED_FLAGS:
            raise UsageError(f"Tregex's flag {argument} is left out, because {_UNSUPPORTED_FLAGS[argument]}")
        if argument in _VALUE_COUNTS:
            values = list(islice(pending, _VALUE_COUNTS[argument]))
            if len(values) < _VALUE_COUNTS[argument]:
                raise UsageError(f"{argument} lacks a value; see --help")
            flags.setdefault(argument, []).extend(values)
        elif re.fullmatch(r"--?\w+(-\w+)*", argument):  # but -NONE- is a pattern
            raise UsageError(format_unknown_name("flag", argument, _VALUE_COUNTS))
        elif argument != "--":
            rest.append(argument)
    return flags, rest


def _expand_macros(pattern: str, file: str, encoding: str) -> str:
    for number, line in enumerate(read_lines(file, encoding), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            name, tab, replacement = line.strip().partition("\t")
            if not tab:
                raise FileError(file, number, "a macro needs a name, a tab and then what replaces it")
            pattern = pattern.replace(name, replacement)
    return pattern


def _load_head_finder(java_class: str) -> heads.LocalFinder:
    name = java_class.rpartition(".")[2]
    if name not in _HEAD_FINDERS:
        raise UsageError(f"-hf {name} is left out; the head finders are {', '.join(_HEAD_FINDERS)}")
    return heads.rules(_HEAD_FINDERS[name])


def _find_inputs(flags: _Flags, sources: list[str]) -> list[str]:
    if bool(sources) == ("-filter" in flags):
        raise UsageError("give either treebank files after the pattern, or -filter to read standard input")
    suffix = flags.get("-e", [""])[-1]
    files = [file for file in find_files(sources or STANDARD_STREAM) if file.endswith(suffix) or file in sources]
    if not files:
        raise UsageError(f"no file's name ends in {suffix}")
    return files


def _open_treebanks(sources: list[str], encoding: str, *, keep_function_tags: bool = False) -> Iterable[Corpus]:
    """Stored parses have the bare labels of `parse`'s brackets, unless the pattern needs their function tags."""
    options, layers = ReadOptions(encoding=encoding), {"trees", "confidences", "origins"}
    for corpus in open_corpus(sources, options, layers=layers, on_error="raise", keep_origins=False):
        yield corpus if keep_function_tags else replace(corpus, trees=corpus.trees.strip_predicted_function_tags())
