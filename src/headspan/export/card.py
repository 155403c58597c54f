"""The model card of an exported model: generated metadata, and a section for its author to complete."""

from pathlib import Path
from typing import NamedTuple

from headspan.models import ModelConfig
from headspan.models.descriptions import describe_training, describe_vocabularies
from headspan.reports import Table
from headspan.scoring import Score


class ExportScores(NamedTuple):
    """Scores on the same trees, before and after export."""

    before: Score
    after: Score

    def __str__(self) -> str:
        counts = {"Trained": self.before.all, "Exported": self.after.all}
        rows = [(name, count.f1, count.tag_accuracy) for name, count in counts.items()]
        return str(Table([f"{self.after.all.sentences:,} dev sentences", "F1", "Tag accuracy"], rows))


def render_card(name: str, config: ModelConfig, comparison: ExportScores | None) -> str:
    """Render a model card.

    Args:
        name: The name of the model.
        config: Its configuration.
        comparison: Its scores before and after export, if they were measured.

    Returns:
        The card in Markdown.
    """
    usage = '--text "A sentence."' if config.tokenizer else "--input-format tokens FILE"
    scores = "None: `headspan export` measures them with `--dev`."
    if comparison:
        parameters_name = Path(comparison.after.parameters.name).name
        scores = f"With the parameters `{parameters_name}`:\n\n{_format_code_block(str(comparison))}"
    sections = [
        f"# {name}",
        "A constituency parser for headspan, which runs in int8. In this directory:",
        _format_code_block(f"headspan parse --model . {usage}"),
        "## Training",
        _format_code_block("\n".join(f"{key:<16}{value}" for key, value in describe_training(config).items())),
        "`config.json` has every setting.",
        "## Scores",
        scores,
        *(
            part
            for title, items in describe_vocabularies(config).items()
            for part in (f"## {title}", _format_code_block(items))
        ),
        "## Credits, licences and weaknesses",
        "Before you share this model, say here who made the treebank and the encoder, which licences they have, "
        "and on what kinds of text the model fails.",
    ]
    return "\n\n".join(sections) + "\n"


def _format_code_block(text: str) -> str:
    """Indent `text` as a Markdown code block, so that labels and file names are not parsed as markup."""
    return "\n".join(f"    {line}" for line in text.splitlines())
