"""The manual's examples, run unmodified, with tiny models in place of the real ones."""

import doctest
import importlib
import os
import re
import shlex

import pytest

from support import EXAMPLES, MINILM, ROOT

PAGES_WITHOUT_EXAMPLES = {
    "api",
    "architecture",
    "concepts",
    "languages",  # its example installs a package: see tests/real_data/test_language_models.py
    "papers",
    "performance",
    "recipes",
    "settings",
    "speed",
    "stability",
}
SERVER_PAGES = {"builder", "server"}  # their examples run in tests/server
PAGES = {
    page.stem: page
    for page in sorted(ROOT.glob("docs/*/*.md"))
    if page.stem not in PAGES_WITHOUT_EXAMPLES | SERVER_PAGES
}
PACKAGE_DIRECTORY = ROOT / "src" / "headspan"
DOCTEST_MODULES = [
    ".".join(file.relative_to(PACKAGE_DIRECTORY).with_suffix("").parts)
    for file in sorted(PACKAGE_DIRECTORY.rglob("*.py"))
    if re.search(r"^\s*>>> ", file.read_text("utf-8"), re.MULTILINE)
]


def extract_commands(page):
    """Yield each command in `page` with its expected output, which is None outside `console` blocks."""
    for language, block in re.findall(r"```(sh|console)\n(.*?)```", page.replace("\\\n", ""), re.DOTALL):
        if language == "sh":
            yield from ((line, None) for line in block.splitlines())
        else:
            yield from (part.split("\n", 1) for part in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:])


@pytest.mark.parametrize("page", PAGES)
def test_manual_examples(page, cli, get_trained_model, encoder, tmp_path, monkeypatch):
    models = {"my-model": get_trained_model()} if page == "export" else {MINILM: encoder()}
    for name, target in {"examples": EXAMPLES, **models}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).symlink_to(target)
    monkeypatch.chdir(tmp_path)
    file = PAGES[page]

    commands = list(extract_commands(file.read_text("utf-8")))
    for command, expected_output in commands:
        result = cli(*shlex.split(command)[1:])
        assert result.status == 0, f"{command}\n{result.err}"
        if expected_output is not None:
            assert result.out.replace(os.sep, "/") == expected_output, command
    failed, attempted = doctest.testfile(str(file), module_relative=False, encoding="utf-8")
    assert failed == 0
    assert commands or attempted


@pytest.mark.parametrize("module", DOCTEST_MODULES)
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(importlib.import_module(f"headspan.{module}"))
    assert failed == 0
    assert attempted
