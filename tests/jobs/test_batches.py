"""`map_batches`, on threads and on a cluster."""

import logging
import os
import time
from dataclasses import replace
from functools import partial

import pytest

from generated_corpora import describe_corpus, generate_parses
from headspan import parsing
from headspan.corpus import Corpus
from headspan.errors import ClusterError, FileError, UsageError
from headspan.formats import ReadOptions, open_corpus, text_loaders, write_corpus
from headspan.formats.parquet import store
from headspan.jobs import map_batches
from support import EXAMPLES


@pytest.fixture
def store_file(tmp_path, monkeypatch):
    """A store with many row groups and some failed sentences."""
    monkeypatch.setattr(store, "ROW_GROUP_NODE_COUNT", 60)
    write_corpus(generate_parses(0, 40), file := tmp_path / "store.parquet")
    return file


def test_results_are_in_order_although_later_batches_finish_first(store_file):
    def list_numbers(batch):
        time.sleep(0.2 * (batch.sentences.numbers[0] == 1))
        return batch.sentences.numbers.tolist()

    results = list(map_batches(list_numbers, open_corpus(store_file), threads=3))
    assert len(results) > 10
    assert [number for numbers in results for number in numbers] == list(range(1, len(generate_parses(0, 40)) + 1))


@pytest.mark.parametrize("threads", [1, 2])
def test_closing_the_generator_stops_the_work(store_file, threads):
    batches = []
    results = map_batches(batches.append, open_corpus(store_file), threads=threads)
    next(results)
    results.close()
    assert 1 <= len(batches) <= threads + 1


def test_results_before_a_corrupt_row_group_are_yielded(store_file):
    expected = list(map_batches(len, open_corpus(store_file), threads=1))
    content = bytearray(store_file.read_bytes())
    footer_start = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    content[footer_start - 1000 : footer_start] = bytes(1000)
    store_file.write_bytes(content)
    actual = []
    with pytest.raises(FileError, match="is corrupt, as its checksum does not match"):
        actual.extend(map_batches(len, open_corpus(store_file), threads=4))
    assert actual == expected[:-1]


def test_cluster_gives_the_batches_and_messages_of_one_process(
    processes, store_file, corpus, model, caplog, monkeypatch
):
    def run(**cluster_options):
        caplog.clear()
        sources = [store_file, corpus, EXAMPLES / "dev.mrg", corpus.with_name("empty.txt")]
        reader = open_corpus(sources, load_parser=partial(parsing.load, model, max_words=30))
        with caplog.at_level(logging.ERROR, "headspan"):
            batches = list(map_batches(lambda batch: batch, reader, **cluster_options))
        errors = [record.getMessage() for record in caplog.records if record.levelno == logging.ERROR]
        return describe_corpus(Corpus.concatenate(batches)), reader.failed_count, errors

    monkeypatch.setattr(text_loaders, "_BATCH_WORD_COUNT", 100)
    corpus.write_text(corpus.read_text() + "\n" + "word " * 40)
    corpus.with_name("empty.txt").touch()
    expected = _, failed_count, errors = run(threads=1)
    assert failed_count == len(errors) > 1
    assert "the sentence has 40 words" in errors[-1]
    assert run(scheduler=processes) == expected


def test_workers_parse_the_text(processes, corpus, model, monkeypatch):
    monkeypatch.delattr(parsing.Parser, "parse_requests")
    reader = open_corpus(corpus, ReadOptions(input_format="lines"), load_parser=partial(parsing.load, model))
    [(process_id, batch)] = map_batches(lambda batch: (os.getpid(), batch), reader, scheduler=processes)
    assert process_id != os.getpid()
    assert [sentence.tree is not None for sentence in batch] == [True] * 40


def test_worker_with_another_model_is_refused(model):
    source = text_loaders.ParserSource(partial(parsing.load, model))
    other_config = source.parser.model.config.model_copy(update={"tokenizer": None})
    with pytest.raises(ClusterError, match="a worker has another model than this machine"):
        _ = replace(source, expected_config=other_config).parser


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"threads": 0}, "threads must be 1 or more"), ({"workers": 1, "scheduler": "unused"}, "give only one")],
)
def test_invalid_arguments_are_refused_before_iteration(store_file, arguments, message):
    with pytest.raises(UsageError, match=message):
        map_batches(len, open_corpus(store_file), **arguments)
