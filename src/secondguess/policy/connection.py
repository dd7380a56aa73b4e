"""A model that a deployed policy can run on."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from secondguess.backends.base import Backend
from secondguess.backends.fetching import fetch
from secondguess.backends.lock import Lock
from secondguess.backends.opening import open_backend
from secondguess.config.models import Model
from secondguess.core.strict import validate
from secondguess.generation.responder import Responder
from secondguess.generation.runner import Runner
from secondguess.journal import Journal
from secondguess.protocols import Program
from secondguess.protocols.turn import Result


class Connection:
    """Made by `connect`. The model loads at the first request. Use one connection a thread."""

    def __init__(
        self, model: Model, lock: Lock, journal: Journal | None = None, backend: Backend | None = None
    ) -> None:
        self._model, self._lock, self._journal, self._backend = model, lock, journal, backend

    @property
    def description(self) -> dict[str, str | None]:
        return self._lock.describe(self._model)

    @property
    def takes_any_message(self) -> bool:
        """Whether messages go to a chat endpoint, which may know of images, tools and more."""
        return self._model.server is not None and not self._model.server.takes_tokens

    def _open(self) -> Backend:
        self._backend = self._backend or open_backend(self._model, self._lock)
        return self._backend

    def _responder(self, seed: int) -> Responder:
        return replace(Responder.of(self._model, self._lock, seed, self._open), journal=self._journal)

    def close(self) -> None:
        if self._backend:
            self._backend.close()
            self._backend = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def run_programs(programs: Sequence[Program[Result]], connections: Mapping[str, Connection], seed: int) -> list[Result]:
    """`connections` are by role. A model that no program asks is never loaded."""
    runner = Runner({role: connection._responder(seed) for role, connection in connections.items()}, None)
    try:
        results = dict(runner.run([(index, program)] for index, program in enumerate(programs)))
    except BaseException:
        for connection in connections.values():
            connection.close()  # its queue still holds this call's requests
        raise
    return [results[index] for index in range(len(programs))]


def connect(
    model: str,
    *,
    url: str | None = None,
    api_key_env: str | None = None,
    journal: str | Path | None = None,
    **settings: Any,
) -> Connection:
    """A hub id or folder to run here, or with `url` a server's model. `settings` are a model's config keys.

    With `journal`, a folder, completions are stored there and never requested twice.
    """
    if url:
        server = {"url": url, "api_key_env": api_key_env, **settings.pop("server", {})}
        settings |= {"backend": "openai", "server": server}
    spec = validate(Model, {"source": model, **settings}, "connect")
    with tempfile.TemporaryDirectory() as scratch:
        lock = fetch(spec, Path(journal or scratch))
    return Connection(spec, lock, None if journal is None else Journal(Path(journal)))
