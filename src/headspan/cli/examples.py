"""The commands by help section, each with example arguments."""

EXAMPLES_BY_SECTION = {
    "Parse": {
        "parse": '--text "The old ferry crosses the river." --format pretty',
        "draw": "examples/dev.mrg -o trees.html",
        "serve": "examples/story.txt",
        "models": "",
    },
    "Search and count": {
        "search": '"NP < PP" examples/essays',
        "complexity": "examples/essays -o complexity.xlsx",
        "tregex": '-s "NP < PP" examples/dev.mrg',
    },
    "Train": {
        "train": "--config examples/demo.toml --out my-model",
        "export": "my-model --out my-light-model",
        "study": "examples/study.toml --data examples --out my-study",
    },
    "Work on treebanks": {
        "info": "examples/train.mrg",
        "convert": "examples/dev.mrg -o clean.mrg",
        "split": "ptb treebank_3 --out ptb",
        "heads": "mark examples/dev.mrg --heads collins",
        "binarize": "examples/dev.mrg --heads collins -o binary.mrg",
        "debinarize": "binary.mrg",
    },
    "Score": {
        "evaluate": "examples/dev.mrg --by-label",
        "score": "examples/dev.mrg clean.mrg",
        "compare": "systems examples/dev.mrg first.mrg second.mrg",
        "analyze": "examples/dev.mrg --heads collins",
        "evalb": "-p collins examples/dev.mrg clean.mrg",
        "evalb-spmrl": "-p spmrl examples/dev.mrg clean.mrg",
        "jp-evalb": "examples/dev.mrg clean.mrg",
    },
}


def format_example(arguments: str) -> str:
    """Format the example at the end of a command's help.

    Args:
        arguments: The command line after `headspan`.

    Returns:
        The epilog. Its leading backspace character disables line wrapping.
    """
    return f"\b\nExample:\n  headspan {arguments}".rstrip()
