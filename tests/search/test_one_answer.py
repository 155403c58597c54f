"""A pattern gives the same matches by every route, or is refused by a route that lacks what it needs."""

import csv
import json
import random

import pytest
from fastapi.testclient import TestClient

import headspan
from headspan import HeadspanError
from headspan.patterns import as_pattern, named_patterns
from headspan.patterns.index import Index
from headspan.search import count_in_documents
from headspan.server import AccessPolicy, ModelRegistry, create_app
from support import DATA

FAULTS = DATA / "faults"
STORES = ["parses.parquet", "parses.jsonl", "parses.json", "parses.conllu"]

NOUN_PHRASES = ["she", "the old ferry", "my aunt, a painter,", "dogs and cats", "the boat (a red one) that we saw"]
NOUN_PHRASES += ["the net mended by Zoë", 'his "best" friend', "1/2 of the *big* cake"]
TEMPLATES = [
    "{} came last week.",
    "{} gave {} a book on Monday.",
    "{} was built by {}.",
    "It was {} that left.",
    "What {} needs is {}.",
    "There is {} in the garden.",
    "Who has seen {}?",
    "Can {} pick up {}?",
    "Bring {} here!",
    "{} said that {} might be leaving because it rained.",
    "{} has tried to\ncall {}",
]
DESCRIPTIONS = ["NP", "@VP", "S|SBAR", "/^VB/", "MD", "__", "!NP", "the", r"/^[()\/*]/", "/^(?i:she)$/", "NP-SBJ"]
RELATIONS = ["<", ">", "<<", ">>", "<#", "<<#", ">#", "$+", "$--", ".", ",", "<-", "<2", "<+(VP)", "!<", "?<"]


def generate_text(rng, sentence_count):
    sentences = (rng.choice(TEMPLATES).format(*rng.sample(NOUN_PHRASES, 2)) for _ in range(sentence_count))
    return "".join(sentence[0].upper() + sentence[1:] + rng.choice([" ", "  ", "\n\n"]) for sentence in sentences)


def generate_query(seed):
    rng = random.Random(seed)
    conditions = [f"{rng.choice(RELATIONS)} {rng.choice(DESCRIPTIONS)}" for _ in range(rng.randint(1, 2))]
    name = "" if conditions[-1].startswith("!") else "=level"  # which is also a column of the input
    options = {"keep_function_tags": rng.random() < 0.3, "min_confidence": rng.choice([0, 0, 0.9])}
    return f"{rng.choice(DESCRIPTIONS[:6])} {' '.join(conditions)}{name}", options


QUERIES = [(name, {}) for name in named_patterns()] + [generate_query(seed) for seed in range(20)]
TEXTS = [generate_text(random.Random(seed), 8) for seed in range(6)]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """A table of the generated texts, and its parses in each stored format."""
    directory = tmp_path_factory.mktemp("routes")
    with (directory / "texts.csv").open("w", newline="", encoding="utf-8") as file:
        rows = [(f"essay {index}", "AB"[index % 2], text) for index, text in enumerate(TEXTS)]
        csv.writer(file).writerows([("id", "level", "text"), *rows])
    for store in STORES:
        assert headspan.jobs.parse_files(directory / "texts.csv", directory / store).is_clean
    return directory


@pytest.fixture(scope="module")
def client(english_parser):
    app = create_app(ModelRegistry({"ours": lambda: english_parser}), AccessPolicy("token", False))
    with TestClient(app, "http://localhost", headers={"Authorization": "Bearer token"}) as client:
        yield client


@pytest.fixture(scope="module")
def sentences(english_parser):
    return [sentence for parses in english_parser.parse_many(TEXTS) for sentence in parses]


def run_search(cli, pattern, file, *arguments, keep_function_tags=False, min_confidence=0):
    flags = ["--keep-function-tags"] * keep_function_tags + ["--min-confidence", min_confidence]
    result = cli("search", *flags, *arguments, "--", pattern, file)
    assert result.status == 0, result.err
    return result.out


@pytest.mark.parametrize(("pattern", "options"), QUERIES, ids=[pattern for pattern, _ in QUERIES])
def test_every_route_gives_one_answer(cli, english_parser, client, directory, sentences, pattern, options):
    output = run_search(cli, pattern, directory / "texts.csv", "--format", "jsonl", **options)
    hits = [json.loads(line) for line in output.split("\n") if line]
    for store in STORES:
        assert run_search(cli, pattern, directory / store, "--format", "jsonl", **options) == output, store
        assert run_search(cli, pattern, directory / store, "--count", **options) == f"{len(hits)}\n", store
        corpus = headspan.read_corpus(directory / store)
        assert [hit.to_dict() for hit in corpus.search(pattern, **options)] == hits, store
        assert corpus.count_matches(pattern, **options) == len(hits), store

    expected = [(hit["sentence"] - 1, hit["start"], hit["end"], hit["confidence"], [*hit["named"]]) for hit in hits]
    assert expected == [
        (index, match.start, match.end, match.confidence, [*match.named])
        for index, sentence in enumerate(sentences)
        for match in sentence.search(pattern, **options)
    ]
    trees = [one.tree.with_function_tags() if options.get("keep_function_tags") else one.tree for one in sentences]
    from_index = Index(trees).search(pattern, min_confidence=options.get("min_confidence", 0))
    from_corpus = (hit.match for hit in english_parser.parse_corpus(TEXTS).search(pattern, **options))
    for matches in (match for _, match in from_index), from_corpus:
        assert expected == [
            (match.node.sentence_index, match.node.start, match.node.end, match.confidence, [*match.named])
            for match in matches
        ]

    response = client.post("/search", json={"pattern": pattern, "text": TEXTS[0], **options}).json()
    assert [match | {"file": "", "id": "", "columns": {}} for match in response["matches"]] == [
        hit | {"file": "", "id": "", "columns": {}} for hit in hits if hit["id"] == "essay 0"
    ]


def test_the_generated_text_exercises_most_patterns(english_parser):
    corpus = english_parser.parse_corpus(TEXTS)
    assert sum(corpus.count_matches(pattern, **options) > 0 for pattern, options in QUERIES) > 0.7 * len(QUERIES)


@pytest.mark.parametrize(
    "command", [["search", "NP", "--by", "level"], ["search", "passive", "--by", "id"], ["complexity"]], ids=" ".join
)
def test_every_store_gives_the_counts_of_its_text(cli, directory, command):
    expected = cli(*command, directory / "texts.csv", "--format", "csv")
    assert expected.status == 0
    for store in STORES:
        assert cli(*command, directory / store, "--format", "csv") == expected, store


@pytest.mark.usefixtures("scripted_default_model")
def test_bare_brackets_refuse_a_pattern_that_needs_function_tags(cli, tmp_path):
    for name, flags in ("bare.mrg", []), ("tagged.mrg", ["--keep-function-tags"]), ("parses.conllu", []):
        cli("parse", FAULTS / "last-year.txt", "-o", tmp_path / name, *flags)
    for file in FAULTS / "last-year.txt", tmp_path / "tagged.mrg", tmp_path / "parses.conllu":
        assert cli("search", "double-object", file, "--count") == (0, "0\n", "")
    status, out, err = cli("search", "double-object", tmp_path / "bare.mrg", "--count")
    assert (status, out) == (1, "")
    assert "needs function tags" in err
    assert "--keep-function-tags" in err
    for search in (
        headspan.read_corpus(tmp_path / "bare.mrg").search,
        Index(headspan.read_trees(tmp_path / "bare.mrg")).search,
    ):
        with pytest.raises(HeadspanError, match="needs function tags"):
            search("double-object")
    assert not list(Index(headspan.read_trees(tmp_path / "tagged.mrg")).search("double-object"))


def test_a_sentence_of_a_corpus_refuses_what_the_corpus_refuses(tmp_path):
    (tmp_path / "bare.mrg").write_text("(TOP (S (NP (PRP We)) (VP (VBD saw) (NP (NNP Ann)) (NP (NN today)))))")
    with pytest.raises(HeadspanError, match="needs function tags"):
        headspan.read_corpus(tmp_path / "bare.mrg")[0].search("double-object")
    (tmp_path / "tagged.mrg").write_text("(S (NP-SBJ (PRP We)) (VP (VBD left)))\n(NP (NN Rain))")
    assert headspan.read_corpus(tmp_path / "tagged.mrg")[1].search("double-object") == []


def test_counting_in_python_gives_the_rows_of_the_command(cli, directory):
    corpus = headspan.read_corpus(directory / "parses.parquet")
    output = cli("search", "object", directory / "texts.csv", "--by", "level", "--format", "json").out
    assert count_in_documents("object", corpus, "level") == [list(row.values()) for row in json.loads(output)]
    assert corpus.count_matches("VP <# VBD", heads="collins") == corpus.count_matches("VP <# VBD") > 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda corpus: count_in_documents("NP", corpus, ["levl"]), "did you mean 'level'"),
        (lambda corpus: corpus.count_matches("NP", min_confidence=90), "between 0 and 1, but is 90"),
        (lambda corpus: corpus.search("NP <# NN", heads="colins"), "did you mean 'collins'"),
        (Index, "expected a headspan.Tree or an nltk.Tree, but got a Sentence"),
    ],
)
def test_invalid_arguments_are_refused(directory, call, message):
    with pytest.raises(HeadspanError, match=message):
        call(headspan.read_corpus(directory / "parses.parquet"))


def test_a_table_is_not_parsed_as_its_column_names(english_parser):
    with pytest.raises(HeadspanError, match="pass its column of text"):
        english_parser.parse_corpus({"id": [1], "text": ["It rained."]})
    with pytest.raises(HeadspanError, match="the text at index 1 must be a string, but is nan"):
        english_parser.parse_corpus(["It rained.", float("nan")])


def test_an_index_sees_the_function_tags_of_a_parse(scripted_parser):
    [sentence] = scripted_parser.parse("He came last week.")
    assert sentence.search("NP < (JJ < last)")
    assert list(Index([sentence.tree]).search("object")) == sentence.search("object") == []
    assert as_pattern("object").matches(sentence.tree) == []


@pytest.mark.usefixtures("scripted_default_model")
def test_head_relations_follow_collins_rules_unless_stored_heads_are_requested(cli, tmp_path):
    (text := tmp_path / "text.txt").write_text("She will leave.")
    for name in "parses.parquet", "parses.conllu", "parses.mrg":
        cli("parse", text, "-o", tmp_path / name)
        assert cli("search", "VP <# MD", tmp_path / name, "--count").out == "1\n"
    for file in text, tmp_path / "parses.parquet", tmp_path / "parses.conllu":
        assert cli("search", "VP <# MD", file, "--count", "--heads", "stored").out == "0\n"
    assert "no stored heads" in cli("search", "VP <# MD", tmp_path / "parses.mrg", "--heads", "stored").err


@pytest.mark.usefixtures("scripted_default_model")
def test_a_key_that_is_both_a_label_and_a_column_is_refused(cli):
    def count_by(key):
        return cli("search", "passive", FAULTS / "label.csv", "--by", key, "--format", "csv")

    assert count_by("label").status == 1
    assert "--by match.label for the first, or --by input_label" in count_by("label").err
    assert count_by("match.label").out.splitlines() == ["match.label,matches", "VP,2"]
    assert count_by("input_label").out.startswith("input_label,matches,sentences")


@pytest.mark.parametrize("command", [["complexity"], ["search", "NP"]], ids=" ".join)
@pytest.mark.usefixtures("scripted_default_model")
def test_each_line_is_a_group_by_its_id(cli, command):
    result = cli(*command, FAULTS / "two-lines.txt", "--input-format", "lines", "--by", "id", "--format", "csv")
    assert [row["id"] for row in csv.DictReader(result.out.splitlines())][:2] == ["1", "2"]


def test_a_corpus_search_sentence_is_named_by_its_id(cli):
    assert json.loads(cli("search", "NP", FAULTS / "one.psd", "--format", "json").out)[0]["id"] == "DEMO,12.34"


@pytest.mark.parametrize(("pattern", "flags"), [("NP < PRP", []), ("NP-SBJ < PRP", ["--keep-function-tags"])])
def test_tregex_counts_in_stored_parses_what_search_counts(cli, directory, pattern, flags):
    expected = cli("search", pattern, directory / "texts.csv", "--count", *flags).out
    assert int(expected) > 0
    assert [cli("tregex", "-C", pattern, directory / store).out for store in STORES] == [expected] * len(STORES)


def test_a_tree_in_json_lines_is_not_parsed_anew(cli):
    assert (
        cli("search", "XP", FAULTS / "gold.jsonl", "--count").out
        == cli("tregex", "-C", "XP", FAULTS / "gold.jsonl").out
        == "1\n"
    )


def test_the_table_of_matches_has_the_columns_of_the_command(cli, directory):
    table = headspan.read_corpus(directory / "parses.parquet").search("passive").to_arrow()
    rows = list(
        csv.DictReader(cli("search", "passive", directory / "texts.csv", "--format", "csv").out.splitlines(True))
    )
    assert table.column_names == list(rows[0])
    for name in "id", "level", "verb":
        assert table[name].to_pylist() == [row[name] for row in rows]
