"""Hugging Face encoders. No other module uses the models or tokenizers of `transformers`."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
import transformers
from huggingface_hub.utils.tqdm import are_progress_bars_disabled, enable_progress_bars
from numpy.typing import NDArray
from torch import Tensor, nn

from headspan.crf.transfers import copy_to_device
from headspan.errors import ModelError
from headspan.models import hub
from headspan.models.config import SubwordConfig
from headspan.models.operations import Dropout, compute_attention, to_bfloat16
from headspan.models.subwords import Subwords

_MAX_WINDOW = 512
_MAX_WORD_PIECES = 20
_LOADING_KEY = re.compile("^_|_implementation|auto_map|quantization_config|transformers_weights")
_OPTIMIZED_FAMILIES = {"bert", "roberta", "xlm-roberta", "modernbert"}  # others keep their own attention and casts


def _compute_attention(
    _: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    scale = options.get("scaling") or query.shape[-1] ** -0.5
    return compute_attention(query, key, value, mask, scale, options.get("dropout", 0.0)).transpose(
        1, 2
    ).contiguous(), None


def _build_attention_mask(**options: Any) -> Tensor | None:
    """Always keep a padding mask. To test whether it can be dropped, transformers would wait for the GPU."""
    if options.get("attention_mask") is not None:
        options["allow_is_bidirectional_skip"] = False
    return cast(Tensor | None, transformers.AttentionMaskInterface()["sdpa"](**options))


# For an encoder without safetensors, transformers would request a conversion from a remote service.
os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
transformers.AttentionInterface.register("headspan", _compute_attention)
transformers.AttentionMaskInterface.register("headspan", _build_attention_mask)


class Encoder(nn.Module):
    """Maps piece ids [row, piece] to the vectors of the last layer, [row, piece, size]."""

    def __init__(self, model: transformers.PreTrainedModel) -> None:
        super().__init__()
        self.model = model
        self.size: int = model.config.hidden_size
        self.is_optimized = model.config.model_type in _OPTIMIZED_FAMILIES
        if self.is_optimized:
            model.set_attn_implementation("headspan")
            model.get_submodule("embeddings").register_forward_hook(lambda _, __, vectors: to_bfloat16(vectors))
        if getattr(model, "pooler", None) is not None:
            model.register_module("pooler", None)
        for parent in list(model.modules()):
            for name, child in parent.named_children():
                if isinstance(child, nn.Dropout):
                    parent.register_module(name, Dropout(child.p))

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Encoder":
        """Build the architecture in `config` with random weights. This needs no network access."""
        with _silence_transformers():
            return cls(transformers.AutoModel.from_config(_build_config(config), trust_remote_code=False).float())

    @classmethod
    def from_directory(cls, directory: Path, config: dict[str, Any]) -> "Encoder":
        """Load pretrained weights from a directory.

        Args:
            directory: The directory of the weights.
            config: The architecture, as `to_config` returns it.

        Returns:
            The encoder.

        Raises:
            ModelError: The weights are missing, corrupt or incomplete.
        """
        with _wrap_load_errors(str(directory)):
            return cls(_load_weights(str(directory), None, _build_config(config)))

    def to_config(self) -> dict[str, Any]:
        """Return the architecture as JSON values, without the private keys of `transformers`."""
        config = json.loads(self.model.config.to_json_string(use_diff=False))
        return {key: value for key, value in config.items() if not key.startswith("_")}

    @property
    def layers(self) -> nn.ModuleList:
        for module in self.modules():
            if isinstance(module, nn.ModuleList) and len(module) == self.model.config.num_hidden_layers:
                return module
        raise ModelError("this encoder can't be cut or frozen in part, as it has no plain list of layers")

    @property
    def piece_embeddings(self) -> nn.Embedding:
        return cast(nn.Embedding, self.model.get_input_embeddings())

    @property
    def piece_size(self) -> int:
        return self.piece_embeddings.embedding_dim

    def forward(self, ids: Tensor, mask: Tensor | None, features: Tensor | None = None) -> Tensor:
        """Encode a batch.

        Args:
            ids: The piece ids, [row, piece].
            mask: [row, piece], false for padding. None if there is no padding.
            features: Added to the piece embeddings, [row, piece, piece_size].

        Returns:
            The vectors of the last layer, [row, piece, size].
        """
        pieces = {"input_ids": ids} if features is None else {"inputs_embeds": self.piece_embeddings(ids) + features}
        vectors: Tensor = self.model(**pieces, attention_mask=mask).last_hidden_state
        return vectors

    def embed_pieces(self, ids: NDArray[np.int64]) -> Tensor:
        """Look up the piece embeddings for a training step.

        The distinct ids are found on the host, so the sparse gradient of the table is coalesced from the start.
        The backward pass of a sparse `nn.Embedding`, and coalescing its result, would each wait for the GPU.

        Args:
            ids: [row, piece].

        Returns:
            [row, piece, piece_size].
        """
        table, device = self.piece_embeddings, self.piece_embeddings.weight.device
        if not (table.sparse and table.weight.requires_grad):
            return cast(Tensor, table(copy_to_device(ids, device)))
        unique_ids, inverse = np.unique(ids, return_inverse=True)
        indices = copy_to_device(unique_ids, device)
        rows = table.weight.detach().index_select(0, indices).requires_grad_()

        def accumulate_gradient(values: Tensor) -> None:
            shape, previous = table.weight.shape, table.weight.grad
            gradient = torch.sparse_coo_tensor(indices[None], values, shape, is_coalesced=True, check_invariants=False)
            table.weight.grad = gradient if previous is None else previous + gradient

        rows.register_hook(accumulate_gradient)
        padding_index = next(iter(np.flatnonzero(unique_ids == table.padding_idx).tolist()), None)
        return nn.functional.embedding(copy_to_device(inverse.reshape(ids.shape), device), rows, padding_index)

    def encode_embeddings(self, embeddings: Tensor, mask: Tensor | None) -> Tensor:
        """Run the layers on embeddings that are already looked up.

        Args:
            embeddings: [row, piece, piece_size].
            mask: [row, piece], false for padding. None if there is no padding.

        Returns:
            The vectors of the last layer, [row, piece, size].
        """
        return cast(Tensor, self.model(inputs_embeds=embeddings, attention_mask=mask).last_hidden_state)


@dataclass(frozen=True)
class Pretrained:
    """A pretrained encoder with its subword tokenizer."""

    encoder: Encoder
    subwords: Subwords


def load_pretrained(name: str, *, dropout: float, revision: str | None = None) -> Pretrained:
    """Load an encoder and its tokenizer.

    Args:
        name: A repository on the Hugging Face hub, or a directory.
        dropout: The probability for all of the encoder's dropout layers.
        revision: A branch, tag or commit of the repository.

    Returns:
        The encoder and the tokenizer.

    Raises:
        ModelError: The files can't be loaded, or the model is not a BERT-style encoder.
    """
    with _wrap_load_errors(name):
        if not Path(name).exists():  # this names each failure of the hub, and reports a missing network sooner
            hub.fetch_file(name, "config.json", revision)
        config = transformers.AutoConfig.from_pretrained(name, revision=revision, trust_remote_code=False)
        config.update(get_dropout_settings(config.to_dict(), dropout))
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, revision=revision, trust_remote_code=False)
        subwords = _build_subwords(tokenizer, config)
        return Pretrained(Encoder(_load_weights(name, revision, config)), subwords)


def get_dropout_settings(config: dict[str, Any], dropout: float) -> dict[str, float]:
    """Return the entries that set every dropout probability of the encoder's `config` to `dropout`."""
    return dict.fromkeys(_DROPOUT_KEYS & config.keys(), dropout)


def _build_config(config: dict[str, Any]) -> Any:
    """Drop the keys that name code or files to load, because a model's configuration is untrusted input."""
    safe_options = {key: value for key, value in config.items() if not _LOADING_KEY.search(key)}
    return transformers.AutoConfig.for_model(**safe_options)


def _load_weights(name: str, revision: str | None, config: Any) -> transformers.PreTrainedModel:
    model, loading_info = transformers.AutoModel.from_pretrained(
        name,
        revision=revision,
        config=config,
        dtype=torch.float32,
        use_safetensors=True,
        trust_remote_code=False,
        output_loading_info=True,
    )
    if missing := sorted(key for key in loading_info["missing_keys"] if not key.startswith("pooler.")):
        raise ValueError(f"its weights lack {missing[0]}")
    return cast(transformers.PreTrainedModel, model)


# The names in the configurations of BERT, RoBERTa, DistilBERT and ModernBERT.
_DROPOUT_KEYS = {
    "hidden_dropout_prob",
    "attention_probs_dropout_prob",
    "dropout",
    "attention_dropout",
    "embedding_dropout",
    "mlp_dropout",
}


def _build_subwords(tokenizer: Any, config: Any) -> Subwords:
    ids = [tokenizer.cls_token_id, tokenizer.sep_token_id, tokenizer.pad_token_id, tokenizer.unk_token_id]
    if None in ids or config.is_encoder_decoder:
        raise ValueError("it is no encoder of BERT's kind, with start, end, padding and unknown tokens")
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise ValueError("its tokenizer's files are missing")
    start, end, padding, unknown = ids
    window = min(_MAX_WINDOW, config.max_position_embeddings - 2)  # RoBERTa never uses its first two positions
    layout = SubwordConfig(
        start=start,
        end=end,
        padding=padding,
        unknown=unknown,
        window=window,
        max_word_pieces=_MAX_WORD_PIECES,
        unspaced_first_word=True,
    )
    return Subwords(tokenizer.backend_tokenizer.to_str(), layout)


@contextmanager
def _wrap_load_errors(name: str) -> Iterator[None]:
    try:
        with _silence_transformers():
            yield
    except Exception as error:  # the hub, the tokenizer and the weights each raise different types
        raise ModelError(f"the encoder {name!r} can't be loaded: {str(error).strip().splitlines()[0]}") from error


@contextmanager
def _silence_transformers() -> Iterator[None]:
    """Hide the warnings about unused pretraining heads and poolers, and all progress bars except downloads."""
    logging = transformers.logging
    verbosity = logging.get_verbosity()
    shows_bars = logging.is_progress_bar_enabled() and not are_progress_bars_disabled()
    logging.set_verbosity_error()
    if shows_bars:
        logging.disable_progress_bar()
        enable_progress_bars()  # the call above disabled the hub's bars too
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if shows_bars:
            logging.enable_progress_bar()
