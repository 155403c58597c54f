import pickle
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
import spacy
from spacy import displacy
from spacy.language import Language
from spacy.tokens import Doc, DocBin, Span, Token

from headspan import HeadspanError, Sentence, Tree
from headspan.integrations.spacy_attributes import find_foreign_values, register_attributes
from headspan.trees import UD
from scripted_model import replace_default_model
from support import DATA

pytestmark = pytest.mark.usefixtures("scripted_default_model")

TEXT = "The old ferry  crosses\nthe river.\n\nIt is slow."


def build_pipeline(**config):
    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer")
    nlp.add_pipe("headspan", config=config)
    return nlp


@pytest.fixture(scope="module")
def nlp():
    with replace_default_model():
        return build_pipeline()


def get_parse_strings(doc):
    return [sentence._.parse_string for sentence in doc.sents]


def test_the_attributes(nlp, scripted_parser):
    doc = nlp(TEXT)
    assert doc.text == TEXT
    assert get_parse_strings(doc) == [str(parsed.tree.children[0]) for parsed in scripted_parser.parse(TEXT)]
    clause = next(doc.sents)
    subject, predicate, stop = clause._.children
    assert [(span.text, span._.labels) for span in (subject, predicate, stop)] == [
        ("The old ferry", ("NP",)),
        ("crosses\nthe river", ("VP",)),
        (".", ()),
    ]
    assert subject._.parent == clause
    assert clause._.parent is None
    assert doc[0]._.parent == subject
    assert subject._.head == doc[2]
    assert subject._.governor.text == "crosses"
    assert clause._.governor is None
    assert subject._.confidence == scripted_parser.parse(TEXT)[0].find("NP")[0].confidence
    assert stop._.confidence is None
    assert [span.text for span in subject._.constituents] == ["The old ferry", "The", "old", "ferry"]
    assert doc[2]._.parse_string == "(NN ferry)"
    assert doc[-4]._.labels == (("NP",))
    assert list(doc[2]._.children) == []


@pytest.mark.parametrize("text", ["", " ", "\n\n", "Hi.   "])
def test_whitespace_has_no_parse_and_no_error(nlp, text):
    for token in [token for token in nlp(text) if token.is_space]:
        assert token._.labels == (())
        assert token._.parse_string == ""
        assert token._.parent is None
        assert token._.head is None
        assert list(token._.children) == []
        assert list(token._.constituents) == []
    assert nlp(text).text == text


def test_a_missing_parse_raises_a_specific_error(nlp):
    doc = nlp(TEXT)
    for span in doc[2:5], doc[:]:
        with pytest.raises(HeadspanError, match="not a constituent"):
            span._.get("labels")
    with doc.retokenize() as retokenizer:
        retokenizer.merge(doc[:2])
    with pytest.raises(HeadspanError, match="tokens have changed"):
        get_parse_strings(doc)
    with pytest.raises(HeadspanError, match="store_user_data"):
        nlp.make_doc("Hi")[0]._.get("labels")
    with pytest.raises(HeadspanError, match="sentencizer"):
        nlp.get_pipe("headspan")(nlp.make_doc("Hi there"))


def test_a_parse_round_trips_through_docbin(nlp):
    stored = DocBin(docs=[nlp(TEXT)], store_user_data=True).to_bytes()
    assert get_parse_strings(next(DocBin().from_bytes(stored).get_docs(nlp.vocab))) == get_parse_strings(nlp(TEXT))


def test_a_doc_of_format_1(nlp):
    doc = next(DocBin().from_disk(DATA / "formats/doc-1.spacy").get_docs(nlp.vocab))
    assert get_parse_strings(doc) == ["(S (NP (NNS Dogs)) (VBZ bark))"]
    assert doc[:]._.head.text == "bark"


def test_a_saved_pipeline_loads(nlp, tmp_path):
    nlp.to_disk(tmp_path)
    assert get_parse_strings(spacy.load(tmp_path)(TEXT)) == get_parse_strings(nlp(TEXT))


def test_a_saved_pipeline_includes_a_local_model(tmp_path):
    model_directory = shutil.copytree(DATA / "formats/exported-1", tmp_path / "own")
    (model_directory / "run.json").write_text("{}")
    nlp = build_pipeline(model=str(model_directory))
    nlp.to_disk(tmp_path / "saved")
    expected = get_parse_strings(nlp(TEXT))
    shutil.rmtree(model_directory)
    moved = (tmp_path / "saved").rename(tmp_path / "moved")
    spacy.load(moved).to_disk(moved)
    assert get_parse_strings(spacy.load(moved)(TEXT)) == expected
    assert not list(moved.rglob("run.json"))
    assert get_parse_strings(spacy.load(moved, config={"components.headspan.model": "en-small"})(TEXT)) != expected


def test_an_invalid_model_is_rejected_by_add_pipe():
    with pytest.raises(HeadspanError, match="no such model"):
        build_pipeline(model="missing")


class FixedParser:
    """A parser with all four layers, which knows one sentence and fails on all others."""

    finds_ud = finds_heads = True

    def parse_tokens_many(self, sentences):
        owner = Tree.from_string("(NP (NP (PRP$ My) (NN aunt) (POS 's)) (NN parrot))")
        verb = Tree.from_string("(VP (VBZ sings) (PP (IN in) (NP (NP (NNP May)) (CC and) (NP (NNP June)))))")
        clause = Tree("S", [Tree("NP", owner.children, functions=("SBJ",)), verb, Tree(".", word=".")])
        known = Sentence.from_tree(clause.with_heads(lambda phrase: int(phrase.label == "S")))
        ud = UD(
            ("PRON", "NOUN", "PART", "NOUN", "VERB", "ADP", "PROPN", "CCONJ", "PROPN", "PUNCT"),
            (1, 3, 1, 4, None, 6, 4, 8, 6, 4),
            ("nmod:poss", "nmod:poss", "case", "nsubj", "root", "case", "obl", "cc", "conj", "punct"),
        )
        morphology = {"lemmas": tuple(map(str.lower, known.words)), "features": ("", "Number=Sing", *[""] * 8)}
        for words in map(tuple, sentences):
            yield (
                replace(known, ud=ud, **morphology)
                if words == known.words
                else Sentence(words, error="unknown" if words else None)
            )


FIXED_TEXT = " My aunt's parrot\nsings in May and June. No tree here.\n\n"


@pytest.fixture(scope="module")
def fixed_nlp():
    nlp = build_pipeline()
    nlp.get_pipe("headspan").parser = FixedParser()
    return nlp


def check_fixed_annotation(doc):
    rows = {token.text: (token.tag_, token.pos_, token.dep_, token.head.text) for token in doc}
    assert rows["parrot"] == ("NN", "NOUN", "nsubj", "sings")
    assert rows["sings"] == ("VBZ", "VERB", "ROOT", "sings")
    assert rows[" "] == ("_SP", "SPACE", "dep", "My")
    assert rows["\n"] == ("_SP", "SPACE", "dep", "parrot")
    assert rows["tree"] == ("", "X", "dep", "No")
    assert [chunk.text for chunk in doc.noun_chunks] == ["My aunt's parrot", "May", "June"]
    assert doc[1:5]._.functions == ("SBJ",)
    assert doc[1:4]._.functions == ()


def test_all_four_layers_are_filled(fixed_nlp):
    check_fixed_annotation(fixed_nlp(FIXED_TEXT))
    assert "nsubj" in displacy.render(fixed_nlp(FIXED_TEXT), jupyter=False)


def test_a_doc_of_format_2():
    register_attributes(vocab=(vocab := spacy.blank("en").vocab))
    check_fixed_annotation(next(DocBin().from_disk(DATA / "formats/doc-2.spacy").get_docs(vocab)))


@pytest.mark.parametrize("text", [FIXED_TEXT, TEXT, "", " ", "Hi.\n\n\nHo.  ", "\n Well"])
def test_arcs_preserve_sentence_boundaries(nlp, fixed_nlp, text):
    expected = [span.text for span in nlp(text, disable=["headspan"]).sents]
    assert [span.text for span in nlp(text).sents] == expected
    assert [span.text for span in fixed_nlp(text).sents] == expected


def test_a_model_without_ud_gives_its_phrases_heads(get_trained_model, parser):
    nlp, text = build_pipeline(model=str(get_trained_model())), "The old dog barks loudly at night."
    doc = nlp(nlp(text))
    heads = parser.parse_tokens([token.text for token in doc]).heads
    assert tuple(None if token.head == token else token.head.i for token in doc) == heads
    assert [token.dep_ for token in doc] == ["ROOT" if head is None else "dep" for head in heads]
    assert not doc.has_annotation("POS")
    assert [chunk.text for chunk in doc.noun_chunks] == ["The old dog", "night"]


def test_existing_annotation_is_preserved(nlp):
    annotation = {"tags": ["A", "B"], "pos": ["VERB", "NOUN"], "heads": [0, 0], "deps": ["ROOT", "dobj"]}
    doc = nlp(Doc(nlp.vocab, ["Dogs", "bark"], **annotation))
    assert [(token.tag_, token.pos_, token.dep_) for token in doc] == [("A", "VERB", "ROOT"), ("B", "NOUN", "dobj")]
    assert [chunk.text for chunk in doc.noun_chunks] == ["bark"]


def copy_through_docbin(doc):
    return next(DocBin(docs=[doc]).get_docs(doc.vocab))


def test_lemmas_and_features_are_filled(fixed_nlp):
    doc = fixed_nlp(FIXED_TEXT)
    assert [(token.lemma_, str(token.morph)) for token in doc[1:3]] == [("my", ""), ("aunt", "Number=Sing")]


def test_a_doc_of_format_3(fixed_nlp):
    doc = next(DocBin().from_disk(DATA / "formats/doc-3.spacy").get_docs(fixed_nlp.vocab))
    check_fixed_annotation(doc)
    assert find_foreign_values(doc, "tag_", "") == [""] * len(doc)


@pytest.mark.parametrize(
    "copy_doc", [copy_through_docbin, lambda doc: doc[1:].as_doc(), lambda doc: Doc.from_docs([doc, doc])]
)
@pytest.mark.filterwarnings("ignore:.*W102")
def test_noun_chunks_are_never_partial(fixed_nlp, copy_doc):
    with pytest.raises(HeadspanError, match="store_user_data"):
        list(copy_doc(fixed_nlp(FIXED_TEXT)).noun_chunks)


@Language.component("other_parser", assigns=["token.dep", "token.head"])
def attach_object(doc):
    return Doc(doc.vocab, [token.text for token in doc], pos=["VERB", "NOUN"], heads=[0, 0], deps=["ROOT", "dobj"])


def test_another_parsers_noun_chunks_need_no_stored_parse():
    nlp = build_pipeline()
    nlp.add_pipe("other_parser", before="headspan")
    doc = copy_through_docbin(nlp("Feed dogs"))
    assert [chunk.text for chunk in doc.noun_chunks] == ["dogs"]
    assert next(pickle.loads(pickle.dumps(nlp.vocab.get_noun_chunks))(doc))[:2] == (1, 2)


@pytest.mark.parametrize(("keep_tags", "expected"), [(False, "(NN parrot)"), (True, "(BIRD parrot)")])
def test_the_tags_that_a_ruler_leaves_empty_are_filled(keep_tags, expected):
    nlp = build_pipeline(keep_tags=keep_tags)
    nlp.get_pipe("headspan").parser = FixedParser()
    nlp.add_pipe("attribute_ruler", first=True).add([[{"ORTH": "parrot"}]], {"TAG": "BIRD", "POS": "X", "DEP": "pet"})
    for doc in nlp(FIXED_TEXT), nlp.get_pipe("headspan")(nlp(FIXED_TEXT)):
        assert [(token.tag_, token.pos_) for token in doc[3:5]] == [("POS", "PART"), ("BIRD", "X")]
        assert doc[4]._.parse_string == expected
        assert (doc[4].head.text, doc[1:5]._.functions) == ("sings", ("SBJ",))


def test_a_merge_and_a_split_that_cancel_are_detected(nlp):
    doc = nlp("New York banks dislike paperwork.")
    with doc.retokenize() as retokenizer:
        retokenizer.merge(doc[:2])
        retokenizer.split(doc[4], ["paper", "work"], [(doc[4], 1), doc[3]])
    assert len(doc) == 6
    for read_parse in get_parse_strings, lambda doc: list(doc.noun_chunks):
        with pytest.raises(HeadspanError, match="tokens have changed"):
            read_parse(doc)


def test_parsing_again_replaces_only_our_own_values(nlp):
    doc = nlp(Doc(nlp.vocab, ["We", "dont", "like", "New", "York"]))
    doc[0].tag_ = "MINE"
    with doc.retokenize() as retokenizer:
        retokenizer.split(doc[1], ["do", "nt"], [doc[2], doc[2]])
        retokenizer.merge(doc[3:])
    expected = nlp(Doc(nlp.vocab, [token.text for token in doc]))
    nlp(doc)
    assert [token.tag_ for token in doc] == ["MINE", *(token.tag_ for token in expected[1:])]
    assert [(token.pos_, token.dep_) for token in doc] == [(token.pos_, token.dep_) for token in expected]


FORK_SCRIPT = """
import multiprocessing, sys, spacy, torch
multiprocessing.set_start_method("fork")
torch.set_num_threads(2)
nlp = spacy.blank("en")
nlp.add_pipe("sentencizer")
nlp.add_pipe("headspan", config={"model": sys.argv[1]})
torch.ones(1000, 1000).exp().sum()  # starts the OpenMP threads
texts = ["The old dog barks loudly at night. " * 50] * 2
print([sum(bool(span._.parse_string) for span in doc.sents) for doc in nlp.pipe(texts, n_process=2, batch_size=1)])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
def test_forked_processes_with_a_pytorch_model():
    command = [sys.executable, "-c", FORK_SCRIPT, DATA / "formats/model-3"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.stdout == "[50, 50]\n", result.stderr


SCRIPT = """
import multiprocessing, sys, spacy
if __name__ == "__main__":
    multiprocessing.set_start_method(sys.argv[1])
    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer")
    assert not spacy.tokens.Span.has_extension("labels") and "onnxruntime" not in sys.modules
    nlp.add_pipe("headspan")
    texts = ["Dogs bark.", "It rained. We left.", "The ferry crosses the river."] * 2
    one, two = (nlp.pipe(texts, n_process=count, batch_size=2) for count in (1, 2))
    def facts(span):
        return span._.parse_string, span.root.text, [chunk.text for chunk in span.noun_chunks]
    one, two = ([facts(span) for doc in docs for span in doc.sents] for docs in (one, two))
    print(len(one), one == two, two[0][1:])
"""


@pytest.mark.parametrize("method", ["spawn"] if sys.platform == "win32" else ["spawn", "fork"])
def test_two_processes_and_the_entry_point(method, tmp_path):
    (tmp_path / "run.py").write_text(SCRIPT)
    result = subprocess.run([sys.executable, tmp_path / "run.py", method], capture_output=True, text=True, timeout=300)
    assert result.stdout == "8 True ('bark', ['Dogs'])\n", result.stderr


def test_another_packages_attributes_are_not_overwritten(nlp):
    headspan_getter = Span.get_extension("labels")[2]
    Span.set_extension("labels", getter=lambda span: "benepar's", force=True)
    try:
        with pytest.raises(HeadspanError, match="prefix"):
            build_pipeline()
        doc = build_pipeline(prefix="hs_")("Dogs bark.")
        assert doc[:]._.labels == "benepar's"
        assert doc[:]._.hs_labels == (("S",))
        assert Token.has_extension("hs_head")
    finally:
        Span.set_extension("labels", getter=headspan_getter, force=True)
