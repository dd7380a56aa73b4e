"""Download a model, or find it on disk, and lock what it is."""

import os
from dataclasses import replace
from pathlib import Path

from secondguess.backends.launch import require_program
from secondguess.backends.lock import Lock, dtype_of
from secondguess.backends.opening import require_local
from secondguess.backends.preflight import check_checkpoint
from secondguess.config.models import Model
from secondguess.config.server import OWN_TOKENIZER
from secondguess.core import hub
from secondguess.core.errors import BackendError
from secondguess.core.hashing import digest, file_hash

_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja", "*.tiktoken"]
_ADVICE = "A folder on disk works as 'source' too."


def fetch(
    model: Model, lock_folder: Path, *, cuda: bool | None = None, check: bool = False, conda: bool = False
) -> Lock:
    """`cuda` says whether jobs will have a GPU; None asks this machine.

    With `check`, whatever would stop a job from loading the model fails now. That imports transformers, which takes
    seconds. `conda` says that jobs get conda environments, which bring vLLM's program.
    """
    server = model.server
    if server and server.api_key_env and not os.environ.get(server.api_key_env):
        raise BackendError(f"The model {model.source!r} needs a key: export {server.api_key_env}=...")
    if check and server and server.command and not (conda and server.environment == "vllm"):
        require_program(server)  # before hours of downloading
    lock = _lock_weights(model, lock_folder, cuda)
    if server and server.takes_tokens:
        lock = _lock_tokenizer(model, str(server.tokenizer), lock, lock_folder)
    if check:
        check_checkpoint(model, lock.folder, lock.tokenizer_folder or lock.folder)
    return lock


def _lock_weights(model: Model, lock_folder: Path, cuda: bool | None) -> Lock:
    path = Path(model.source).expanduser()
    if model.backend == "transformers":
        require_local()
    if model.hosted or (model.backend == "openai" and not path.exists()):
        return Lock(model.source, f"{model.source}@{model.revision}", None, None)
    dtype = dtype_of(model, cuda)
    if path.exists():
        return Lock(model.source, _content_hash(weight_files(path)), dtype, str(path.resolve()))
    commit = hub.locked_commit(lock_folder, "model", model.source, model.revision, _ADVICE)
    return Lock(model.source, commit, dtype, _download_weights(model, commit))


def _lock_tokenizer(model: Model, name: str, lock: Lock, lock_folder: Path) -> Lock:
    if name == OWN_TOKENIZER:
        if lock.folder and Path(lock.folder).is_dir():
            return lock
        raise BackendError(f"The model {model.source!r} brings no tokenizer: give its hub id or folder as 'tokenizer'")
    path = Path(name).expanduser()
    if path.is_dir():
        small = [file for pattern in _small_files(model) for file in path.glob(pattern)]
        return replace(lock, tokenizer_commit=_content_hash(small), tokenizer_folder=str(path.resolve()))
    advice = "The server's 'tokenizer' takes a hub id or a folder."
    revision = model.revision if name == model.source else "main"
    commit = hub.locked_commit(lock_folder, "model", name, revision, advice)
    folder = _download(name, commit, _small_files(model), advice)
    return replace(lock, tokenizer_commit=commit, tokenizer_folder=str(folder))


def weight_files(path: Path) -> list[Path]:
    return [path] if path.is_file() else sorted(f for f in path.iterdir() if f.is_file() and f.suffix != ".md")


def _content_hash(files: list[Path]) -> str:
    return "sha256:" + digest(sorted(file_hash(file) for file in files))


def _small_files(model: Model) -> list[str]:
    return [*_SMALL_FILES, "*.py"] if model.trust_remote_code else _SMALL_FILES


def _download_weights(model: Model, commit: str) -> str:
    folder = _download(model.source, commit, [*_small_files(model), "*.safetensors"], _ADVICE)
    if not any(folder.glob("*.safetensors")):
        _download(model.source, commit, ["pytorch_model*.bin"], _ADVICE)
    return str(folder)


def _download(name: str, commit: str, patterns: list[str], advice: str) -> Path:
    from huggingface_hub import snapshot_download

    # Some repositories hold the weights twice, in a second format or folder.
    skipped = ["*/*", "consolidated*"]
    try:
        return Path(snapshot_download(name, revision=commit, allow_patterns=patterns, ignore_patterns=skipped))
    except Exception as error:
        raise hub.explain(error, "model", name, advice) from error
