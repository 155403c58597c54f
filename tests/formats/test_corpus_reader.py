"""`open_corpus` and its views: detection of formats, documents, errors and missing annotation."""

import pickle

import pytest

import headspan
from headspan import read_corpus, read_trees, write_corpus
from headspan.errors import FileError, UsageError
from headspan.formats import ReadOptions, corpus_reader, open_corpus
from support import FEW_TREES, TAGGED_TREES

TREE = "(TOP (S (NP (PRP It)) (VP (VBD rained))))\n"
TAGGED_TREE = "(TOP (S (NP-SBJ (PRP It)) (VP-HD (VBD rained))))\n"
TITLE_TREE = "(TOP (NP (DT The) (NN end)))\n"
ESSAYS = "level,essay\nB1,It was sold. We left.\nA2,Dogs bark.\n"


def load_no_parser():
    raise AssertionError("the input has trees, so no parser should be loaded")


def list_flags(sources, name="lacks_function_tags"):
    return read_corpus(sources).sentences.list_values(name, False)


@pytest.mark.parametrize("output_format", ["brackets", "jsonl", "json", "conllu"])
def test_trees_are_recognized_by_content_in_a_file_or_a_text(cli, save_file, output_format):
    content = cli("parse", "--text", "It rains. We go.", "--format", output_format).out
    for sources, text in ([save_file("a.txt", content)], None), ([], content):
        reader = open_corpus(sources, text=text, load_parser=load_no_parser)
        assert not reader.needs_parser
        assert [sentence.words[0] for corpus in reader for sentence in corpus] == ["It", "We"]


@pytest.mark.parametrize("content", ["((door opens)) Hello.", "(a) First.\n(b) Second.", "tree = (a joke)"])
def test_text_with_brackets_is_text(save_file, content):
    assert open_corpus(save_file("a.txt", content), load_parser=load_no_parser).needs_parser


def test_a_given_text_format_overrides_the_content(save_file):
    reader = open_corpus(save_file("a.txt", TREE), ReadOptions(input_format="text"), load_parser=load_no_parser)
    assert reader.needs_parser


@pytest.mark.parametrize("suffix", ["jsonl", "json", "conllu", "parquet"])
@pytest.mark.parametrize("command", ["parse", "convert", "info", "draw", "tregex @NP", "heads mark --heads collins"])
def test_each_command_reads_each_store(cli, save_file, tmp_path, suffix, command):
    cli("parse", save_file("a.csv", ESSAYS), "-o", tmp_path / f"store.{suffix}")
    status, out, err = cli(*command.split(), tmp_path / f"store.{suffix}")
    assert status == 0, err
    assert ("NP" if command == "info" else "Dogs") in out


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx"])
@pytest.mark.parametrize("command", ["parse", "convert", "search passive"])
def test_our_table_of_phrases_is_refused(cli, save_file, tmp_path, suffix, command):
    cli("parse", save_file("a.csv", ESSAYS), "-o", tmp_path / f"phrases.{suffix}")
    status, out, err = cli(*command.split(), tmp_path / f"phrases.{suffix}")
    assert (status, out) == (1, "")
    assert "a row for each phrase" in err
    assert ".parquet, .jsonl or .conllu" in err


@pytest.mark.parametrize("suffix", ["jsonl", "conllu", "parquet"])
@pytest.mark.parametrize("working_directory", [".", "texts"])
def test_a_store_beside_its_text_is_refused(cli, english_parser, tmp_path, monkeypatch, suffix, working_directory):
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts/a.txt").write_text("It was sold.")
    monkeypatch.chdir(tmp_path)
    cli("parse", "texts", "-o", f"texts/out.{suffix}")
    monkeypatch.chdir(working_directory)
    with pytest.raises(UsageError, match=rf"out\.{suffix} holds the parses of .*a\.txt"):
        read_corpus(tmp_path / "texts", parser=english_parser)


def test_a_store_and_another_file_of_the_same_base_name_are_both_read(cli, english_parser, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "first", "second":
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.txt").write_text("It was sold.")
    cli("parse", "first", "-o", "out.jsonl")
    assert len(read_corpus(["out.jsonl", "second"], parser=english_parser)) == 2


def test_text_without_a_parser_is_a_clear_error(save_file):
    with pytest.raises(UsageError, match=r"a\.txt holds text and no trees.*parser=headspan\.load\(\)"):
        read_corpus([save_file("a.mrg", TREE), save_file("a.txt", "It rains.")])
    with pytest.raises(FileError, match=r"a\.csv: this csv file holds text and no trees; parse it first"):
        list(read_trees(save_file("a.csv", ESSAYS)))


@pytest.mark.parametrize("input_format", ["lines", "tokens"])
def test_each_line_is_a_document_with_its_number_as_id(english_parser, save_file, input_format):
    corpus = read_corpus(save_file("a.txt", "It rains\nWe go\n"), parser=english_parser, input_format=input_format)
    assert [(origin.id, origin.is_row, origin.starts_document) for origin in corpus.origins] == [
        (1, True, True),
        (2, True, True),
    ]


def test_empty_and_unreadable_files_are_documents(english_parser, save_file, tmp_path, caplog):
    for name, content in {"a.txt": "", "b.txt": "Hi.", "c.mrg": "", "d.txt": b"%PDF-", "e.mrg": TREE + "(S"}.items():
        save_file(name, content)
    reader = open_corpus(tmp_path, load_parser=lambda: english_parser)
    corpus = headspan.Corpus.concatenate(reader)
    assert corpus.sentences.numbers.tolist() == [0, 1, 0, 0, 1, 2]
    assert corpus.sentences.starts_document.tolist() == [True] * 5 + [False]
    assert corpus.sentences.is_failed.tolist() == [False, False, True, True, False, True]
    assert reader.failed_count == len(caplog.records) == 3


def test_a_sole_unreadable_file_raises(english_parser, save_file):
    with pytest.raises(FileError, match="this is a PDF"):
        read_corpus(save_file("a.txt", b"%PDF-"), parser=english_parser)


def test_small_files_are_coalesced_into_picklable_loaders(save_file, tmp_path):
    for name in "abc":
        save_file(f"{name}.mrg", FEW_TREES)
    (load,) = open_corpus(tmp_path).iterate_loaders()
    assert pickle.loads(pickle.dumps(load))().sentences.numbers.tolist() == [1, 2, 3, 4, 5] * 3


def test_a_reserved_name_is_renamed_in_text_and_in_a_store(cli, english_parser, save_file, tmp_path):
    cli("parse", file := save_file("a.csv", ESSAYS), "-o", tmp_path / "a.jsonl")
    for source in file, tmp_path / "a.jsonl":
        reader = open_corpus(source, load_parser=lambda: english_parser, reserved=["level"])
        assert reader.column_names == ["input_level"]
        assert next(iter(reader)).origins[0].columns == {"input_level": "B1"}


@pytest.mark.parametrize(
    ("layout", "failed_lines"),
    [("T_T", [2]), ("_T", [1]), ("TT_", [3]), ("TT__T", [3, 4]), ("T_", []), ("T_T_", []), ("T_T_T", [])],
)
def test_a_blank_line_in_the_output_of_parse_is_a_failed_sentence(save_file, caplog, layout, failed_lines):
    file = save_file("a.mrg", "".join(TREE if code == "T" else "\n" for code in layout))
    assert len(list(read_trees(file))) == layout.count("T")
    assert caplog.text == ""
    sentences = read_corpus(file).sentences
    assert sentences.lines[sentences.is_failed].tolist() == failed_lines
    assert len(sentences) == layout.count("T") + len(failed_lines)
    assert sum(map(len, open_corpus(file, keep_blank_lines=True))) == len(layout)


@pytest.mark.parametrize("tree", [TREE.replace("TOP", ""), TREE.replace(" (VP", "\n  (VP")])
def test_a_blank_line_in_another_treebank_is_nothing(save_file, tree):
    assert read_corpus(save_file("a.mrg", f"{tree}{tree}\n{tree}")).sentences.is_failed.tolist() == [False] * 3


@pytest.mark.parametrize("name", ["lacks_function_tags", "lacks_heads"])
@pytest.mark.parametrize(
    ("contents", "expected"),
    [
        ([TREE], [True]),
        ([TITLE_TREE], [True]),
        ([TREE + TAGGED_TREE], [False, False]),
        ([TAGGED_TREE, TREE], [False, True]),
        ([TITLE_TREE, TAGGED_TREE, TITLE_TREE], [False] * 3),
        ([TAGGED_TREE, TITLE_TREE * 600], [False] + [True] * 600),
    ],
)
def test_missing_annotation_is_flagged_by_file(save_file, tmp_path, name, contents, expected):
    files = [save_file(f"{index}.mrg", content) for index, content in enumerate(contents)]
    assert list_flags(files, name) == expected


def test_evidence_carries_over_from_batch_to_batch(save_file, monkeypatch):
    monkeypatch.setattr(corpus_reader, "_MIN_BATCH_NODES", 1)
    assert list_flags([save_file("a.mrg", TAGGED_TREE), save_file("b.mrg", TITLE_TREE)]) == [False, False]


def test_json_lacks_what_its_source_lacked(cli, save_file, tmp_path):
    write_corpus(read_corpus([save_file("a.mrg", TREE), save_file("b.mrg", TAGGED_TREE)]), tmp_path / "both.jsonl")
    assert list_flags(tmp_path / "both.jsonl") == [True, False]
    cli("parse", "--text", "The end", "-o", tmp_path / "parsed.jsonl")
    assert list_flags(tmp_path / "parsed.jsonl") == [False]


def test_read_trees_has_function_tags_beside_bare_labels(save_file):
    assert headspan.trees.read_trees is read_trees
    subject = next(read_trees(save_file("a.mrg", TAGGED_TREES))).children[0].children[0]
    assert (subject.label, subject.functions) == ("NP", ("SBJ",))


def test_read_trees_yields_the_trees_before_a_malformed_one(save_file):
    trees = read_trees([save_file("a.mrg", TREE), save_file("b.mrg", f"{TREE}(S (NP\n")])
    assert [str(next(trees)) for _ in range(2)] == [TREE.strip()] * 2
    with pytest.raises(FileError, match=r"b\.mrg, line 2"):
        next(trees)


def test_draw_shows_the_function_tags_of_a_treebank_only_on_request(cli, save_file):
    file = save_file("a.mrg", TAGGED_TREE)
    assert "SBJ" not in cli("draw", file).out
    assert "NP-SBJ" in cli("draw", file, "--keep-function-tags").out
