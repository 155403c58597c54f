"""The code that serves a GPU, run on the CPU: marginals beside the scores, few transfers, and out-of-memory errors."""

import os

import numpy as np
import pytest
import torch

import headspan
from headspan.errors import UsageError
from headspan.models import read_config, torch_model
from headspan.models.network import Network
from headspan.models.scorers import BiaffineClassifier
from headspan.models.torch_model import TorchModel
from headspan.parsing import distribution
from support import DATA, collect_scores
from synchronization import record_synchronizations

DIRECTORY = DATA / "formats/model-3"
SENTENCES = [
    ["The", "old", "dog", "barks", "."],
    ["It", "(", "the", "dog", ")", "barks"],
    ["Dogs", "bark"],
    ["The", "old", "dog", "barks", "loudly", "at", "night", "."],
]


def load_parser(**options):
    config = read_config(DIRECTORY).model_copy(update={"paired_parentheses": True, "temperature": 3.0})
    return headspan.Parser(TorchModel.load(DIRECTORY, config, device="cpu", **options), threads=1)


def parse_sentences(parser):
    """Return the trees with their other layers, and all confidences. The first sentence also has a constraint."""
    requests = [parser.request(SENTENCES[0], required=[(1, 3)]), *map(parser.request, SENTENCES)]
    parses = list(parser.parse_requests(requests))
    confidences = [phrase.confidence for parse in parses for phrase in parse.constituents]
    return [(parse.with_function_tags().tree, parse.heads, parse.ud) for parse in parses], confidences


def assert_same_parses(actual, expected):
    assert actual[0] == expected[0]
    np.testing.assert_allclose(actual[1], expected[1], atol=1e-4)


@pytest.fixture(scope="module")
def expected():
    return parse_sentences(load_parser())


@pytest.fixture
def triton_charts(monkeypatch):
    """Give a model on the CPU the charts that it has on a GPU, in Triton's interpreter, for up to 6 words."""
    backend = pytest.importorskip("headspan.crf.triton_backend").TritonBackend(validate=False)
    if torch.cuda.is_available():
        pytest.skip("test_gpu_parsing.py runs the kernels themselves")
    monkeypatch.setattr(TorchModel, "_chart_backend", backend)
    monkeypatch.setattr(torch_model, "_MIN_GPU_CHART_WORDS", 1)
    monkeypatch.setattr(torch_model, "MAX_GPU_CHART_LENGTH", 6)


@pytest.mark.usefixtures("triton_charts")
@pytest.mark.filterwarnings("ignore::RuntimeWarning:triton")  # the interpreter takes log(0) in NumPy
def test_a_batch_with_marginals_from_the_device_synchronizes_at_most_five_times(expected, monkeypatch):
    parser, results, host_lengths, compute_marginals = load_parser(), [], [], distribution.compute_marginals
    monkeypatch.setattr(
        distribution,
        "compute_marginals",
        lambda spans, arcs, lengths: host_lengths.extend(lengths) or compute_marginals(spans, arcs, lengths),
    )
    operations = record_synchronizations(lambda: results.append(parse_sentences(parser)))
    assert_same_parses(results[0], expected)
    assert sorted(host_lengths) == [5, 6, 8]  # the constraint, the parentheses and the long sentence
    assert len(operations) <= 5, operations


@pytest.mark.parametrize("is_training", [False, True])
def test_a_biaffine_classifier_gives_the_same_logits_without_grouping(monkeypatch, is_training):
    classifier = BiaffineClassifier(4, 3, 0.0, 2).train(is_training)
    torch.nn.init.normal_(classifier.weight)
    inputs = torch.randn(5, 4), torch.tensor([0, 3, 0]), torch.tensor([1, 4, 2])
    expected_logits, results = classifier(*inputs), []
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    assert record_synchronizations(lambda: results.append(classifier(*inputs))) == []
    torch.testing.assert_close(results[0], expected_logits)


def inject_out_of_memory(monkeypatch, method_name, max_size):
    """Make a method of `Network` fail if its last argument, the lengths or the rows, has more than `max_size` items."""
    method, failed_sizes = getattr(Network, method_name), []

    def run_or_fail(*arguments):
        if len(arguments[-1]) > max_size:
            failed_sizes.append(len(arguments[-1]))
            raise torch.OutOfMemoryError("CUDA out of memory")
        return method(*arguments)

    monkeypatch.setattr(Network, method_name, run_or_fail)
    return failed_sizes


@pytest.mark.parametrize(("method_name", "max_size"), [("forward", 1), ("forward", 3), ("_classify", 4)])
def test_out_of_memory_gives_the_trees_of_an_undisturbed_run(expected, monkeypatch, method_name, max_size):
    failed_sizes = inject_out_of_memory(monkeypatch, method_name, max_size)
    assert_same_parses(parse_sentences(load_parser()), expected)
    assert failed_sizes


def test_later_batches_are_planned_smaller_after_out_of_memory(monkeypatch, caplog):
    parser, failed_sizes = load_parser(), inject_out_of_memory(monkeypatch, "forward", 2)
    for _ in range(2):
        assert all(parse.tree for parse in parser.parse_tokens_many([SENTENCES[0]] * 4))
    assert failed_sizes == [4]
    assert "ran out of memory, so batches shrink" in caplog.text


@pytest.mark.parametrize("method_name", ["forward", "_classify"])
def test_out_of_memory_on_one_sentence_names_the_options(monkeypatch, method_name):
    inject_out_of_memory(monkeypatch, method_name, 0)
    with pytest.raises(UsageError, match=r"out of memory on a sentence of 2 words: .*--max-words.*--device"):
        load_parser().parse_tokens(SENTENCES[2])


@pytest.mark.parametrize(("precision", "dtype"), [("bf16", torch.bfloat16), ("fp16", torch.float16)])
def test_weights_are_held_in_16_bits(precision, dtype):
    models = load_parser().model, load_parser(precision=precision).model
    (expected_scores,), (actual_scores,) = (collect_scores(model, SENTENCES[:1]) for model in models)
    assert {layer.weight.dtype for layer in models[1].network.modules() if type(layer) is torch.nn.Linear} == {dtype}
    assert models[1].runtime == f"torch-{precision}-cpu"
    for name, scores in expected_scores.items():
        assert 0 < (actual_scores[name] - scores).std() < 0.05 * scores.std(), name


def test_a_forked_process_is_told_how_to_use_the_gpu(monkeypatch):
    parser = load_parser()
    monkeypatch.setattr(TorchModel, "_is_on_cpu", False)
    monkeypatch.setattr(os, "getpid", lambda: 0)
    with pytest.raises(UsageError, match=r"set_start_method\('spawn'\)"):
        parser.parse_tokens(SENTENCES[2])
