"""Paths as people type them."""

import os
from pathlib import Path


def user_path(path: str | os.PathLike[str]) -> Path:
    """With a leading ~ expanded, which the shell leaves alone in --option=~/file, as Python does in a script."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises for a name such as ~old.zarr)
