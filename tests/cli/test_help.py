"""The program's help, and the examples in it."""

import shlex
import shutil

import pytest

from headspan.cli.examples import EXAMPLES_BY_SECTION
from support import EXAMPLES

COMMANDS = {name: arguments for commands in EXAMPLES_BY_SECTION.values() for name, arguments in commands.items()}
SUBCOMMANDS = ["heads train", "heads evaluate", "heads mark", "compare systems", "compare binarizations", "compare ccg"]
NOT_RUN = {"serve": "it never ends", "split": "it needs a licensed treebank", "train": "it downloads an encoder"}


def test_the_commands_are_grouped_by_job(cli):
    sections = cli("--help").out.split("\n\n")
    for job, commands in EXAMPLES_BY_SECTION.items():
        (section,) = (section for section in sections if section.startswith(f"{job}:"))
        assert [line.split()[0] for line in section.splitlines()[1:] if line[2] != " "] == list(commands)


@pytest.mark.parametrize("command", [*COMMANDS, *SUBCOMMANDS])
def test_each_commands_help_ends_in_an_example(cli, command):
    assert cli(*command.split(), "--help").out.splitlines()[-1].strip().startswith(f"headspan {command}")


def test_the_examples_run(cli, get_trained_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(EXAMPLES, "examples")
    shutil.copytree(get_trained_model(), "my-model")
    for name in "first.mrg", "second.mrg":
        shutil.copy("examples/dev.mrg", name)
    for name, arguments in COMMANDS.items():
        if name not in NOT_RUN:
            result = cli(name, *shlex.split(arguments))
            assert result.status == 0, f"{name}: {result.err}"
