"""Open the backend that runs a model. Each is imported only when it is needed."""

import importlib.util

from secondguess.backends.base import Backend
from secondguess.backends.lock import Lock
from secondguess.config.models import Model
from secondguess.core.errors import missing_extra


def require_local() -> None:
    if not all(importlib.util.find_spec(name) for name in ("torch", "transformers", "accelerate")):
        raise missing_extra("local", "Running a model on this machine")


def open_backend(model: Model, lock: Lock, gpus: int = 1) -> Backend:
    if model.server:
        from secondguess.backends.server import ServerBackend

        return ServerBackend(model, lock, gpus)
    require_local()
    from secondguess.backends.local import LocalBackend

    return LocalBackend.load(model, lock)
