"""Conversions between the formats that earlier releases stored and the current ones.

Every function is a pure transformation of plain data, and returns data of the current format unchanged. A loader reads
its file, rejects a later `format_version`, calls one of these functions, and then handles only the current format.
A migration keeps `format_version`, so that `headspan info` can report what the file has.

File and key names are literals here, because they describe files that exist and must not follow renames in the code.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import PureWindowsPath
from typing import Any, TypeVar

from headspan.files import strip_directories

_Value = TypeVar("_Value")


def migrate_record_fields(fields: Mapping[str, Any]) -> Mapping[str, Any]:
    """Rename an input column `traces` of a stored sentence. Records that reserve the key have `tree_with_traces`."""
    if "traces" not in fields or "tree_with_traces" in fields:
        return fields
    return {"input_traces" if name == "traces" else name: value for name, value in fields.items()}


def migrate_model_config(config: dict[str, Any]) -> dict[str, Any]:
    """Convert the `config.json` of a model, an adapter or an export to format 4.

    Formats 1 and 2 had labels and tags as their only layers, stored local paths, and embedded the weights in the ONNX
    graphs. The first models did not name their architecture. Format 4 only adds optional keys to format 3.

    Args:
        config: The content of the file.

    Returns:
        The content in format 4.

    Raises:
        KeyError: If a required key of the old format is missing.
    """
    if config["format_version"] >= 3:
        return config
    migrated = dict(config)
    labels = {"chains": migrated.pop("labels", None), "groups": migrated.pop("group_labels", ())}
    migrated["layers"] = {"labels": labels, "tags": {"tags": migrated.pop("tags", None)}}
    migrated["network"] = {"architecture": "biaffine"} | config["network"]
    migrated["training"] = _strip_local_paths(config.get("training", {}))
    if config.get("runtime") == "onnx":
        migrated["graphs"] = dict.fromkeys(["encoder.onnx", "words.onnx", "labels.onnx"], ())
        if attention_width := config["encoder"].get("local_attention"):
            # ModernBERT's graph lacked sliding-window attention, so it is correct only on rows within one such window.
            window = min(config["subwords"]["window"], attention_width // 2 + 1)
            migrated["subwords"] = config["subwords"] | {"window": window}
    return migrated


def _strip_local_paths(settings: dict[str, Any]) -> dict[str, Any]:
    stripped = {name: value for name, value in settings.items() if name != "out"}
    stripped |= {name: list(map(strip_directories, settings[name])) for name in ("train", "dev") if name in settings}
    path_settings = ["from_", "heads", "params", "label_map", "inventory", "preferences"]
    if PureWindowsPath(settings.get("encoder", "")).anchor:  # a relative one may be `owner/name` on the hub
        path_settings.append("encoder")
    return stripped | {name: strip_directories(settings[name]) for name in path_settings if settings.get(name)}


def migrate_weight_names(tensors: Mapping[str, _Value]) -> dict[str, _Value]:
    """Rename the weights of a model of format 1 or 2, or of a checkpoint of format 1.

    Args:
        tensors: The tensors by their stored keys. A checkpoint's key has a weight's name as a `/`-separated part.

    Returns:
        The same tensors by their current keys.
    """
    return {
        re.sub(r"(lora_[AB])\.default\.weight", r"\1", re.sub("(^|/)span_bias", r"\1labels.bias", key)): tensor
        for key, tensor in tensors.items()
    }


def migrate_run_record(record: dict[str, Any]) -> dict[str, Any]:
    """Convert a training run's `run.json` to format 3.

    Runs of format 1 learned no function tags, and their default architecture was `biaffine`. Runs of formats 1 and 2
    learned no lemmas, features, traces or grammar, and did not leave out the dev sentences.

    Args:
        record: The content of the file.

    Returns:
        The content with those settings made explicit. Invalid `settings` are left for the caller's validation.
    """
    if record["format_version"] >= 3 or not isinstance(record.get("settings"), dict):
        return record
    implied: dict[str, Any] = dict.fromkeys(("lemma_weight", "feature_weight", "trace_weight", "grammar_weight"), 0.0)
    implied["keep_dev_overlap"] = True
    if record["format_version"] < 2:
        implied |= {"architecture": "biaffine", "function_weight": 0.0}
    return record | {"settings": implied | record["settings"]}


def migrate_spacy_parse(parse: dict[str, Any]) -> dict[str, Any]:
    """Convert the parse in a spaCy `Doc` to format 3.

    In format 1, the trees gave no noun chunks. Format 2 did not record which token attributes the component had set.

    Args:
        parse: The value of `doc.user_data["headspan"]`.

    Returns:
        The value in format 3.
    """
    defaults = {"has_noun_chunks": False, "token_starts": [], "assigned_values": {}}
    return parse if parse["format_version"] >= 3 else defaults | parse


def migrate_job_manifest(manifest: dict[str, Any], *, is_int8_only: bool) -> dict[str, Any]:
    """Add the runtime to a parsing job's `job.json`, where it can be inferred. Earlier releases did not record it.

    Args:
        manifest: The content of the file.
        is_int8_only: Whether the job's model is an export without an adapter, which had only one runtime.

    Returns:
        The content, which still lacks `runtime` if that is unknown.
    """
    return manifest | {"runtime": "onnx-int8-cpu"} if is_int8_only and "runtime" not in manifest else manifest


def select_digest_fields(fields: Sequence[_Value], format_version: int) -> Sequence[_Value]:
    """Reduce a passage to what the input digests of stored shards cover.

    A digest can't be converted, so a resumed job hashes its input as the release that started it did.

    Args:
        fields: The fields of a passage that a digest of the current format covers.
        format_version: The version in the job's `job.json`.

    Returns:
        The fields to hash. Format 1 covered the source index, file, line, text, origin and error.
    """
    return fields if format_version >= 2 else fields[:6]
