"""The unlexicalized marginals of SuPar and of torch-struct, and SuPar's entropy with its gradient."""

import torch
import torch_struct
from supar.structs import ConstituencyCRF

from serving import serve_requests


def compute_marginals(library: str, sentence_count: int, word_count: int) -> torch.Tensor:
    lengths = torch.full([sentence_count], word_count)
    if library == "SuPar":
        scores = torch.randn(sentence_count, word_count + 1, word_count + 1, requires_grad=True)
        return ConstituencyCRF(scores, lengths).marginals
    return torch_struct.TreeCRF(
        torch.randn(sentence_count, word_count, word_count, 1, requires_grad=True), lengths
    ).marginals


def compute_entropy_gradient(sentence_count: int, word_count: int) -> None:
    scores = torch.randn(sentence_count, word_count + 1, word_count + 1, requires_grad=True)
    ConstituencyCRF(scores, torch.full([sentence_count], word_count)).entropy.sum().backward()


def run_task(name: str, *sizes: int) -> None:
    if name == "entropy":
        compute_entropy_gradient(*sizes)
    else:
        compute_marginals(name, *sizes)


serve_requests(run_task)
