"""Sentence splitting and tokenization, with offsets into the original text."""

from headspan.text.language import Language, load_language
from headspan.text.language_detection import is_other_language
from headspan.text.sentences import Paragraph, Segment, SegmentColumns, split_paragraphs, split_sentences, split_texts
from headspan.text.tokenizer import Tokenizer, select_tokenizer
from headspan.text.words import MAX_TOKEN_LENGTH, TokenizerName, get_tokenizer_language, list_tokenizer_names

__all__ = [
    "MAX_TOKEN_LENGTH",
    "Language",
    "Paragraph",
    "Segment",
    "SegmentColumns",
    "Tokenizer",
    "TokenizerName",
    "get_tokenizer_language",
    "is_other_language",
    "list_tokenizer_names",
    "load_language",
    "select_tokenizer",
    "split_paragraphs",
    "split_sentences",
    "split_texts",
]
