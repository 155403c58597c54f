"""The models that a request can select. A request specifies a name, and never a path."""

import asyncio
from collections.abc import Callable, Mapping

from headspan.errors import check_choice
from headspan.parsing import Parser
from headspan.server.batcher import Batcher


class ModelRegistry:
    """The parsers that the server offers, each loaded on first use.

    Args:
        loaders: The function that loads each model, by its name. The first is the default model.
    """

    def __init__(self, loaders: Mapping[str, Callable[[], Parser]]) -> None:
        self.names, self._loaders = list(loaders), loaders
        self.default_name = self.names[0]
        self._batchers: dict[str, Batcher] = {}
        self._load_locks = {name: asyncio.Lock() for name in loaders}

    @property
    def queued_word_count(self) -> int:
        return sum(batcher.queued_word_count for batcher in self._batchers.values())

    async def get_batcher(self, name: str | None = None) -> Batcher:
        """Return the batcher of the model `name`, or of the default model. Raises `UsageError` for an unknown name."""
        name = self.default_name if name is None else name
        if name not in self._batchers:
            check_choice("model", name, self.names)
            await asyncio.shield(self._load_model(name))  # a load outlives its request, or it might never finish
        return self._batchers[name]

    async def _load_model(self, name: str) -> None:
        async with self._load_locks[name]:
            if name not in self._batchers:
                self._batchers[name] = Batcher(await asyncio.to_thread(self._loaders[name]))
