"""Tells a limiter's file from other inputs, without loading the limiter."""

import os
from collections.abc import Sequence

LIMITER_MAGIC = b"\x89CML\r\n\x1a\n"
SUFFIX_IN_FOLDER = "s.limit"  # of each file in the folder of a storage for `limits`, after its period's seconds


def limiters_among(paths: Sequence[str]) -> list[str]:
    """Return the paths if the first is a limiter's file, or the files of a storage's folder. Otherwise return none."""
    if len(paths) == 1 and os.path.isdir(paths[0]) and os.access(paths[0], os.R_OK):
        paths = sorted(os.path.join(paths[0], name) for name in os.listdir(paths[0]) if name.endswith(SUFFIX_IN_FOLDER))
    return list(paths) if paths and _is_limiter_file(paths[0]) else []


def _is_limiter_file(path: str) -> bool:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as file:
        return os.pread(file.fileno(), len(LIMITER_MAGIC), 0) == LIMITER_MAGIC  # which does not move /dev/stdin
