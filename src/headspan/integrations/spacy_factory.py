"""The entry point that spaCy imports for every pipeline. To keep that fast, it registers only the factory."""

from collections.abc import Callable

from spacy.language import Language
from spacy.tokens import Doc


@Language.factory(
    "headspan",
    requires=["doc.sents"],
    assigns=["token.tag", "token.pos", "token.lemma", "token.morph", "token.dep", "token.head"],
    default_config={"model": "en-small", "device": "auto", "threads": None, "prefix": "", "keep_tags": False},
)
def make_component(
    nlp: Language, name: str, model: str, device: str, threads: int | None, prefix: str, keep_tags: bool
) -> Callable[[Doc], Doc]:
    """Create the component for `nlp.add_pipe("headspan")`.

    Args:
        nlp: The pipeline.
        name: The component's name in the pipeline.
        model: An installed model's name, a model directory, or `hf:owner/name[@revision]`.
        device: `auto`, `cpu`, `cuda`, `cuda:1` and so on.
        threads: The number of CPU threads, or None for one per core.
        prefix: The prefix of the extension attributes' names.
        keep_tags: Whether the tags that other components have set go into the tree.

    Returns:
        The component.

    Raises:
        HeadspanError: If the model can't be loaded, or another package has registered the attributes.
    """
    from headspan.integrations.spacy_component import Component

    component = Component(model, nlp, device=device, threads=threads, prefix=prefix, keep_tags=keep_tags)
    # `spacy.load` creates the component before `from_disk` finds the saved model. The saved meta marks that case.
    if name not in (created_names := nlp.meta.setdefault("headspan_components", [])):
        component.parser  # noqa: B018 (load now, to reject an invalid model early)
        created_names.append(name)
    return component
