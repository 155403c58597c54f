import io
import random
from itertools import chain, pairwise
from types import SimpleNamespace

import pytest
from udtools import udeval

from headspan import Sentence
from headspan.errors import FileError, UsageError
from headspan.parsing.ud_evaluation import evaluate_ud, join_paragraphs, read_gold_ud
from headspan.scoring.dependencies import UDSentence, score_dependencies
from headspan.text import Tokenizer, split_sentences
from headspan.trees import UD

OFFICIAL_NAMES = {"tokens": "Tokens", "sentences": "Sentences", "words": "Words", "upos": "UPOS"}
OFFICIAL_NAMES |= {"uas": "UAS", "las": "LAS"}

GOLD = """\
# newdoc
# text = We  don't.
1	We	_	PRON	_	_	2	nsubj:outer	_	_
2-3	don't	_	_	_	_	_	_	_	SpaceAfter=No
2	do	_	AUX	_	_	0	root	_	_
3	n't	_	PART	_	_	2	advmod	_	_
4	.	_	PUNCT	_	_	2	punct	_	_

1	They	_	PRON	_	_	2	nsubj	_	_
2-3	won't	_	_	_	_	_	_	_	SpaceAfter=No
2	wo	_	AUX	_	_	0	root	_	_
3	n't	_	PART	_	_	2	advmod	_	_
4	!	_	PUNCT	_	_	2	punct	_	SpaceAfter=No

1	Good	_	ADJ	_	_	0	root	_	_

# newpar id = 2
# text = Another text
1	Bye	_	INTJ	_	_	0	root	_	_
"""


class SecondWordParser:
    """Makes the second word the root, the first its subject, and every other word its punctuation."""

    finds_ud = True

    def __init__(self, max_words=1000):
        self.max_words = max_words

    def parse_tokens_many(self, sentences):
        return map(self.parse_tokens, sentences)

    def parse_many(self, texts):
        for text in texts:
            yield [self.parse_tokens(segment.words) for segment in split_sentences([text], Tokenizer("english"), 1000)]

    def parse_tokens(self, words):
        if len(words) > self.max_words:
            return Sentence(tuple(words), error="too long")
        root = min(1, len(words) - 1)
        governors = tuple(None if index == root else root for index in range(len(words)))
        relations = tuple("root" if index == root else "punct" if index else "nsubj" for index in range(len(words)))
        return Sentence(tuple(words), ud=UD(("PUNCT",) * len(words), governors, relations))


def format_conllu(sentences):
    lines = []
    for sentence in sentences:
        for form, words in sentence.iterate_tokens():
            if words.start in sentence.multiword:
                lines.append(f"{words.start + 1}-{words.stop}\t{form}" + "\t_" * 8)
            for index in words:
                upos, governor, relation = (column[index] for column in sentence.ud)
                head = 0 if governor is None else governor + 1
                lines.append(f"{index + 1}\t{sentence.words[index]}\t_\t{upos}\t_\t_\t{head}\t{relation}\t_\t_")
        lines.append("")
    return "\n".join(lines) + "\n"


def count_with_official_scorer(gold, test):
    scores = udeval.evaluate(*(udeval.load_conllu(io.StringIO(text), "text", {}) for text in (gold, test)))
    metrics = {name: scores[official_name] for name, official_name in OFFICIAL_NAMES.items()}
    return {name: (score.correct, score.gold_total, score.system_total) for name, score in metrics.items()}


def get_counts(score):
    return {name: tuple(getattr(score, name)) for name in OFFICIAL_NAMES}


def split_randomly(items, rng, rate):
    boundaries = [0, *(index for index in range(1, len(items)) if rng.random() < rate), len(items)]
    return [items[start:end] for start, end in pairwise(boundaries)]


def generate_sentences(text, rng):
    for tokens in split_randomly(split_randomly(text, rng, 0.6), rng, 0.2):
        words, multiword = [], {}
        for token in tokens:
            if rng.random() < 0.3:
                multiword[len(words)] = token, (size := rng.randint(2, 3))
                words += rng.choices(["a", "b", "A", "ab"], k=size)
            else:
                words.append(token if rng.random() < 0.7 else " ".join(token))
        governors = (None, *map(rng.randrange, range(1, len(words))))
        upos, relations = (
            tuple(rng.choices(values, k=len(words))) for values in (["X", "ADJ"], ["obj", "obl", "obl:a"])
        )
        yield UDSentence(words, UD(upos, governors, relations), multiword)


def test_counts_match_the_official_scorer():
    rng = random.Random(0)
    for _ in range(1000):
        text = "".join(rng.choices("abA", k=rng.randint(1, 20)))
        gold, test = list(generate_sentences(text, rng)), list(generate_sentences(text, rng))
        assert get_counts(score_dependencies(gold, test)) == count_with_official_scorer(
            format_conllu(gold), format_conllu(test)
        )


def test_raw_web_text_scores_as_with_the_official_scorer(real_data_directory):
    file, parser = real_data_directory / "treebanks" / "en_ewt" / "dev.conllu", SecondWordParser()
    parsed = [
        UDSentence(sentence.words, sentence.ud)
        for sentence in chain(*parser.parse_many(join_paragraphs(read_gold_ud(file))))
    ]
    assert get_counts(evaluate_ud(parser, file, raw=True)) == count_with_official_scorer(
        file.read_text("utf-8"), format_conllu(parsed)
    )


def test_different_texts_are_rejected():
    with pytest.raises(UsageError, match="gold continues with 'dog', where test has 'cat'"):
        score_dependencies([UDSentence(["a", "dog"])], [UDSentence(["a", "cat"])])


@pytest.fixture
def gold(tmp_path):
    (tmp_path / "gold.conllu").write_text(GOLD)
    return tmp_path / "gold.conllu"


def test_a_file_is_scored_from_its_words(gold):
    score = evaluate_ud(SecondWordParser(), gold)
    expected = {"tokens": 100, "sentences": 100, "words": 100, "upos": 20, "uas": 100, "las": 80}
    assert {name: score.to_dict()[name] for name in expected} == expected
    assert str(score).splitlines()[-1].split() == ["LAS", "80.00", "80.00", "80.00", "8", "10", "10"]


def test_raw_text_comes_from_comments_or_else_from_forms(gold):
    assert join_paragraphs(read_gold_ud(gold)) == ["We  don't. They won't!Good", "Bye"]


def test_a_sentence_that_fails_counts_as_wrong(gold, caplog):
    assert evaluate_ud(SecondWordParser(max_words=3), gold).uas == (2, 10, 10)
    assert "2 of 4 sentences were not parsed" in caplog.text


def test_a_model_without_ud_is_rejected(gold):
    with pytest.raises(UsageError, match="this model has no Universal Dependencies"):
        evaluate_ud(SimpleNamespace(finds_ud=False), gold)


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "holds no sentences"), ("1\tHi\t_\tX\t_\t_\t0\n", "line 1: .* no relation"), ("(S (X a))", "not CoNLL-U")],
)
def test_an_invalid_file_is_rejected(gold, text, message):
    gold.write_text(text)
    with pytest.raises(FileError, match=message):
        evaluate_ud(SecondWordParser(), gold)
