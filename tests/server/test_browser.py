"""The workbench in Chromium, which must be on the PATH."""

import re
import shlex
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from headspan import read_trees
from scripted_model import SCRIPTED_COMMAND
from support import EXAMPLES, ROOT

TEXT = "She saw the man with a hat. The bridge was built in May. It rained."
OFFLINE_ARGUMENTS = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE_ARGUMENTS)


@pytest.fixture
def page(browser):
    page_errors = []
    with browser.new_context() as context:
        context.on("weberror", lambda event: page_errors.append(event.error))
        yield context.new_page()
    assert page_errors == []


@pytest.fixture(scope="module")
def server(start_server):
    return start_server(program=SCRIPTED_COMMAND)


def submit_text(page, server, text=TEXT):
    page.goto(server.address)
    page.get_by_label("Text", exact=True).fill(text)
    page.get_by_role("button", name="Parse").click()
    expect(page.locator("#parses svg").first).to_be_visible()


def download_from_menu(page, menu, name):
    with page.expect_download() as download:
        page.get_by_role("combobox", name=menu).first.select_option(label=name)
    return download.value.path().read_bytes()


def press_keys(page, *keys):
    for key in keys:
        expect(page.locator("#editor")).to_have_attribute("aria-busy", "false")
        page.keyboard.press(key)


def test_hovering_over_a_phrase_highlights_its_words_and_describes_it(page, server):
    submit_text(page, server)
    expect(page.get_by_role("heading", name="3 sentences")).to_be_visible()
    page.locator("[data-node]", has_text=re.compile("^PP")).first.locator("rect").hover()
    expect(page.locator(".words .hovered")).to_have_text(["with", "a", "hat"])
    expect(page.locator("footer")).to_contain_text("prepositional phrase")


def test_dependencies_and_other_trees(page, server):
    submit_text(page, server, "She saw the man with a hat.")
    page.get_by_role("button", name="Dependencies").click()
    expect(page.locator("svg").last.locator("[data-is=arc]")).to_have_count(8)
    page.get_by_role("button", name="Other trees").click()
    expect(page.get_by_role("heading", name="probable")).to_have_count(6)


def test_a_tree_is_saved_in_every_format(page, server):
    submit_text(page, server)
    prefixes = {"SVG": b"<svg", "PNG": b"\x89PNG", "Brackets": b"(TOP", "CoNLL-U": b"# ", "Table (Excel)": b"PK"}
    for name, prefix in prefixes.items():
        assert download_from_menu(page, "Save as", name).startswith(prefix), name
    assert b"\\begin{forest}" in download_from_menu(page, "Save as", "LaTeX")


def test_a_dropped_file_is_parsed_and_its_text_is_never_markup(page, server):
    submit_text(page, server)
    text = "The <img src=x onerror=alert(1)> tag & </svg> stay."
    files = page.evaluate_handle(
        "text => { const data = new DataTransfer(); data.items.add(new File([text], 'a.txt')); return data }", text
    )
    page.dispatch_event("body", "drop", {"dataTransfer": files})
    expect(page.locator(".words").first).to_contain_text("onerror")
    assert page.locator("img").count() == 0


def test_searching(page, server):
    submit_text(page, server)
    page.get_by_role("link", name="Search").click()
    page.get_by_label("Named patterns").select_option("passive")
    expect(page.get_by_role("heading", name="1 match in 1 sentence")).to_be_visible()
    expect(page.locator("summary mark")).to_contain_text("built")
    assert b"built" in download_from_menu(page, "Save all as", "Table (CSV)")
    page.get_by_label("Pattern", exact=True).fill("NP < < PP")
    page.keyboard.press("Enter")
    expect(page.locator("#pattern-error pre mark")).to_have_text("<")


def test_a_search_shows_its_warning(page, start_server, tmp_path):
    (file := tmp_path / "trees.mrg").write_text("(TOP (S (NP (PRP It)) (VP (VBD rained))))\n")
    page.goto(f"{start_server(file).address}#search")
    page.get_by_label("Pattern", exact=True).fill("S > ROOT")
    page.get_by_role("button", name="Search").click()
    expect(page.locator(".warning")).to_contain_text("the root is TOP")


def test_a_search_can_use_stored_heads(page, start_server, tmp_path):
    (file := tmp_path / "trees.mrg").write_text("(S (NP-HD (PRP It)) (VP (VBD rained)))\n")
    page.goto(f"{start_server(file).address}#search")
    page.get_by_label("Pattern", exact=True).fill("S <# NP")
    page.keyboard.press("Enter")
    expect(page.locator("#matches")).to_contain_text("Nothing matches")
    page.get_by_label("Use stored heads").check()
    page.get_by_role("button", name="Search").click()
    expect(page.get_by_role("heading", name="1 match in 1 sentence")).to_be_visible()


def test_differences(page, server):
    page.goto(f"{server.address}#compare")
    page.get_by_label("First tree").fill("(S (ADVP (PRP It)) (VP (VBD rained)) (. .))")
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("[data-is~=differing]")).to_have_text([re.compile("^ADVP"), re.compile("^NP")])


def test_a_keyboard_edit_persists_after_a_restart(page, start_server, tmp_path):
    (text := tmp_path / "essay.txt").write_text(TEXT)
    page.goto((first := start_server(text, program=SCRIPTED_COMMAND)).address)
    expect(page.locator("#position")).to_have_text("Sentence 1 of 3")
    press_keys(page, "ArrowRight", "Shift+ArrowRight", "Shift+ArrowRight", "r")
    expect(page.get_by_role("status")).to_have_text("Saved")
    press_keys(page, "l")
    page.locator("#prompt-input").fill("ZP-PRD")
    page.keyboard.press("Enter")
    press_keys(page, "a")
    expect(page.locator("#position")).to_have_text("Sentence 2 of 3")
    first.kill()
    press_keys(page, "a")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")

    page.goto(f"{start_server(text, program=SCRIPTED_COMMAND).address}#correct/1")
    expect(page.locator("#position")).to_contain_text("accepted")
    expect(page.locator("#draft")).to_contain_text("ZP-PRD")
    (accepted,) = read_trees(tmp_path / "essay.txt.accepted.mrg", keep_function_tags=True)
    assert "ZP-PRD" in accepted.chains()[1, 4]
    assert text.read_text() == TEXT


def test_the_builders_tutorial(page, start_server, cli, get_trained_model, tmp_path, monkeypatch):
    """A tiny model stands in for en-base."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(EXAMPLES, "examples")
    lines = re.findall(r"^headspan (.*)", (ROOT / "docs/tutorials/builder.md").read_text("utf-8"), re.MULTILINE)
    (_, text), train, evaluate = map(shlex.split, lines)
    page.goto(start_server(text).address)
    for number in 1, 2, 3:
        expect(page.locator("#position")).to_have_text(f"Sentence {number} of 3")
        press_keys(page, "a")
    expect(page.locator("#position")).to_contain_text("accepted")
    training = cli(*(get_trained_model() if word == "en-base" else word for word in train))
    assert training.status == 0, training.err
    assert re.search(r"Training trees +3 ", training.err)
    assert "F1" in cli(*evaluate).out


def test_a_stale_tab_reports_the_conflict_and_reloads(page, start_server, tmp_path):
    (file := tmp_path / "trees.mrg").write_text("(S (NP (PRP It)) (VP (VBD rained)))\n")
    page.goto(start_server(file).address)
    expect(page.locator("#draft")).to_contain_text("rained")
    file.write_text(changed := "(S (NP (PRP It)) (VP (VBD snowed)))\n")
    press_keys(page, "f")
    expect(page.get_by_role("alert")).to_contain_text("Another program has changed trees.mrg")
    expect(page.locator("#draft")).to_contain_text("snowed")
    assert file.read_text() == changed
