"""The schemas of the API's requests and responses, from which its OpenAPI description is generated."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

MAX_K_BEST = 50
MAX_CONSTRAINTS = 500
MAX_PATTERN_LENGTH = 5000

BracketList = Annotated[list[tuple[int, int] | tuple[int, int, str]], Field(max_length=MAX_CONSTRAINTS)]


class RequestBody(BaseModel, extra="forbid", use_attribute_docstrings=True):
    """A request body, in which an unknown field is an error."""


class TextInput(RequestBody):
    text: str | None = Field(default=None, examples=["The old ferry crosses the river."])
    """Running text. Give either this or `tokens`."""
    tokens: list[str] | list[list[str]] | None = None
    """The tokens of one sentence, or a list of such lists."""
    split: bool = True
    """If false, all of `text` is one sentence."""
    model: str | None = None
    """One of the names that `/health` lists. Default: the server's `--model`."""

    @model_validator(mode="after")
    def _check_single_input(self) -> Self:
        if (self.text is None) == (self.tokens is None):
            raise ValueError('give either "text" or "tokens"')
        return self


class ParseRequest(TextInput):
    tags: list[str] | None = None
    """A part-of-speech tag for each of the `tokens` of one sentence."""
    required: BracketList = []
    """Brackets that the tree of one sentence's `tokens` must have: `[start, end]`, or `[start, end, label]`."""
    forbidden: BracketList = []
    """Brackets that it must not have."""
    k_best: int = Field(0, ge=0, le=MAX_K_BEST)
    """How many of the best trees to list with each sentence."""
    keep_function_tags: bool = False
    """Whether labels have their function tags, as in `NP-SBJ`."""


class SearchOptions(RequestBody):
    pattern: str = Field(max_length=MAX_PATTERN_LENGTH, examples=["NP < PP"])
    """A pattern in Tregex's language, or the name of one, such as `passive`."""
    min_confidence: float = Field(0, ge=0, le=1)
    """Exclude the matches that have a phrase with a lower confidence."""
    keep_function_tags: bool = False
    """Whether the pattern sees labels such as `NP-SBJ`."""
    as_written: bool = False
    """Whether the pattern also sees a treebank's root, indices and empty elements."""
    heads: Literal["stored"] | None = None
    """With `stored`, head relations such as `<#` follow the parser's or the file's heads. By default they follow
    Collins's rules on trees with Penn Treebank tags, and the stored heads on others."""


class SearchRequest(TextInput, SearchOptions):
    trees: str | list[str] | None = None
    """Trees in brackets, to search in place of `text` or `tokens`. They are not parsed again."""

    @model_validator(mode="after")
    def _check_single_input(self) -> Self:
        if [self.text, self.tokens, self.trees].count(None) != 2:
            raise ValueError('give either "text" or "tokens", or "trees"')
        if self.trees is not None and (self.model or not self.split):
            raise ValueError('"model" and "split" have no effect on "trees"')
        return self


class ResponseSchema(BaseModel):
    """A part of a response. Its `title` is its published name in the OpenAPI description."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.__name__ = cls.__qualname__ = cls.model_config["title"] or cls.__name__  # pydantic derives `$ref` from it


class ErrorSchema(ResponseSchema, title="Error"):
    """The error message. For a malformed pattern, `position` is the offset of the syntax error."""

    error: str
    position: int | None = None


class HealthResponse(ResponseSchema, title="Health"):
    status: str
    version: str
    model: str
    models: list[str]
    queued_words: int


class TokenSchema(ResponseSchema, title="Token"):
    text: str
    tag: str | None
    head: int | None
    start_char: int
    end_char: int
    upos: str | None
    deprel: str | None
    ud_head: int | None
    lemma: str | None
    feats: dict[str, str] | None


class ConstituentSchema(ResponseSchema, title="Constituent"):
    label: str
    functions: list[str]
    text: str
    start: int
    end: int
    start_char: int
    end_char: int
    confidence: float | None
    head_index: int | None
    head_word: str | None
    parent: int | None


class AntecedentSchema(ResponseSchema, title="Antecedent"):
    label: str
    start: int
    end: int
    index: int | None


class TraceSchema(ResponseSchema, title="Trace"):
    kind: str
    label: str | None
    functions: list[str]
    position: int
    parent: int | None
    antecedent: AntecedentSchema | None


class RankedTreeSchema(ResponseSchema, title="RankedTree"):
    tree: str
    score: float
    probability: float
    log_probability: float
    heads: list[int | None] | None
    constituents: list[dict[str, Any]]


class SentenceSchema(ResponseSchema, title="Sentence"):
    """A line of `headspan parse --format jsonl`. A sentence that can't be parsed has an `error`, and no `tree`."""

    file: str
    id: int
    sentence: int
    text: str
    start_char: int
    end_char: int
    tree: str | None
    tokens: list[TokenSchema]
    root: int | None
    constituents: list[ConstituentSchema]
    traces: list[TraceSchema]
    tree_with_traces: str | None
    pruned: bool
    resplit: bool
    error: str | None
    k_best: list[RankedTreeSchema] = []
    headspan_origin: dict[str, Any]


class ParseResponse(ResponseSchema, title="Parses"):
    sentences: list[SentenceSchema]


class NodeSchema(ResponseSchema, title="Node"):
    label: str
    text: str
    start: int
    end: int
    start_char: int
    end_char: int
    tree: str
    confidence: float | None


class MatchSchema(NodeSchema, title="Match"):
    """A line of `headspan search --format jsonl`."""

    file: str
    id: int
    sentence: int
    named: dict[str, NodeSchema]
    sentence_text: str
    columns: dict[str, Any]


class SearchResponse(ResponseSchema, title="Matches"):
    """`sentences` were searched, and those that `failed` could not be parsed. `warnings` concern the pattern."""

    matches: list[MatchSchema]
    sentences: int
    failed: int
    warnings: list[str]
