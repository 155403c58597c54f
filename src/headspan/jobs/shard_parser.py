"""From a shard to its part of the output."""

from dataclasses import replace

from headspan import parsing
from headspan.corpus import Corpus
from headspan.errors import UsageError
from headspan.formats.input_batch import InputBatch, list_messages
from headspan.formats.input_formats import RAW_FORMATS
from headspan.formats.records import tokenize_passages
from headspan.jobs.options import ParseOptions
from headspan.jobs.parts import format_part
from headspan.jobs.shards import Shard
from headspan.jobs.summary import ShardReport


class ShardParser:
    """Tokenizes, parses and formats shards with one model.

    The last digits of a PyTorch model's scores depend on the batch. No batch spans two shards, so every process gives
    the same output for a shard.

    Args:
        options: The options of the run.
        buffers_warnings: Whether the parser's warnings go to `list_warnings` and not to the log, as a worker's must.
    """

    def __init__(self, options: ParseOptions, *, buffers_warnings: bool = False) -> None:
        self._options, self._writer, self._finder = options, options.writer, None
        threads, device = options.threads, options.device
        if options.heads:
            self._finder = parsing.head_finder(
                options.heads, label_map=options.label_map, encoding=options.encoding, threads=threads, device=device
            )
        self.parser = parsing.load(
            options.model,
            decoder=options.decoder,
            heads=self._finder,
            max_words=options.max_words,
            threads=threads,
            device=device,
            precision=options.precision,
            keep_function_tags=options.keep_function_tags,
        )
        if self.parser.model.config.layers.labels.has_function_tags:  # they are part of such a model's labels
            self._writer = replace(self._writer, keep_function_tags=True)
        if options.traces and not options.keep_trees:
            self.parser.require_traces()
        self._warnings = list[str]()
        if buffers_warnings:
            self.parser.warn = self._warnings.append
        has_ud = self.parser.finds_ud or options.follow_deps
        needs_heads = options.mark_heads or (options.output_format == "conllu" and not has_ud)
        if needs_heads and not self.parser.finds_heads:
            name, mode = "--mark-heads" if options.mark_heads else "CoNLL-U", self.parser.model.config.mode
            raise UsageError(f"{name} needs heads, and a model trained as {mode} finds none: --heads can supply them")
        if options.input_format in RAW_FORMATS:
            _ = self.parser.tokenizer  # raises for a model without one, before any input is read

    @property
    def runtime(self) -> str:
        """The model's runtime, followed by that of the model that finds the heads, if there is one."""
        parsers = [self.parser, *([self._finder.parser] if isinstance(self._finder, parsing.LatentHeads) else [])]
        return "+".join(parser.model.runtime for parser in parsers)

    def tokenize_shard(self, shard: Shard) -> InputBatch:
        """Return the sentences of `shard`, numbered as if it started its file."""
        return tokenize_passages(self.parser, shard.passages, self._options)

    def parse_batch(self, batch: InputBatch, threads: int | None = None) -> tuple[str | Corpus, ShardReport]:
        """Parse the sentences of one shard, and return its part of the output with its counts and messages.

        It uses `threads` threads, or else the parser's. Several threads may call it concurrently.
        """
        corpus, lengths = batch.parse(self.parser, self._options.k_best, threads), batch.tokens.lengths
        report = ShardReport(
            sentences=len(corpus),
            words=int(lengths.sum()),
            messages=tuple(list_messages(corpus.sentences)),
            blank=int(((lengths == 0) & ~corpus.sentences.is_failed).sum()),
        )
        return format_part(self._writer, corpus), report

    def list_warnings(self) -> list[str]:
        """Return the warnings to show at the end of the run, such as the head finder's fallbacks."""
        warnings = [*self._warnings, *(self._finder.notes() if self._finder else [])]
        if self._options.keep_function_tags and not self.parser.finds_functions:
            warnings.append("--keep-function-tags has no effect, as this model has learned none")
        return warnings
