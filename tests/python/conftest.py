"""Runs the built binary: the one that MINOLAB names, or else the release build."""

import json
import os
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

# Absolute, since some tests change their folder.
BINARY = Path(
    os.environ.get("MINOLAB", Path(__file__).parents[2] / "target/release/minolab")
).resolve()


def run(*words: object, board: str = "") -> Any:
    command = [str(BINARY), *map(str, words), "--json", "--quiet"]
    done = subprocess.run(command, input=board, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout)


@pytest.fixture(scope="session")
def cli() -> Callable[..., Any]:
    return run


@pytest.fixture(scope="session")
def data(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("data")
    flags = "--teacher dt10 --height 7 --samples 8k --episode-length 30 --explore 20% --scores"
    run("generate", *flags.split(), "--overflow", "clear-first", "--out", folder)
    return folder
