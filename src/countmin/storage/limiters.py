"""Tells a limiter's file from others, without loading the limiter."""

import os

LIMITER_MAGIC = b"\x89CML\r\n\x1a\n"


def is_limiter_file(path: str) -> bool:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as file:
        return file.read(len(LIMITER_MAGIC)) == LIMITER_MAGIC
