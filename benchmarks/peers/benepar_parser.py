"""benepar's `ChartParser` in the shape of its English models, with random weights above the encoder.

benepar_parser.py ENCODER TREES
"""

import sys
from pathlib import Path

from benepar import InputSentence, decode_chart, nkutil, parse_chart
from benepar.ptb_unescape import guess_space_after, ptb_unescape
from nltk import Tree

from serving import serve_requests

encoder, file = sys.argv[1:]
trees = [Tree.fromstring(line) for line in Path(file).read_text("utf-8").splitlines()]
tags = {tag: index for index, tag in enumerate(sorted({tag for tree in trees for _, tag in tree.pos()}))}
sizes = {"d_model": 1024, "num_layers": 2, "num_heads": 8, "d_kv": 64, "d_ff": 2048, "encoder_max_len": 512}
sizes |= {"d_label_hidden": 256, "d_tag_hidden": 256, "tag_loss_scale": 5.0}
dropouts = dict.fromkeys(["morpho_emb_dropout", "relu_dropout", "residual_dropout", "attention_dropout"], 0.0)
parts = dict.fromkeys(["use_pretrained", "use_encoder", "predict_tags", "force_root_constituent"], True)
settings = nkutil.HParams(pretrained_model=encoder, use_chars_lstm=False, **sizes, **dropouts, **parts)
model = parse_chart.ChartParser(tags, decode_chart.ChartDecoder.build_vocab(trees), None, settings)


def parse_sentences(sentences: list[list[str]], batch_size: int) -> list[str]:
    inputs = [InputSentence(ptb_unescape(words), guess_space_after(words), None, words) for words in sentences]
    return [tree.pformat(sys.maxsize) for tree in model.parse(inputs, subbatch_max_tokens=batch_size)]


parse_sentences([["It", "works", "."]], 100)
serve_requests(parse_sentences)
