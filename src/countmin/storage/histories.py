"""Tells the folder of a history from a folder of files to read."""

import os

HISTORY_MANIFEST = "countmin-history.json"


def is_history(path: str) -> bool:
    return os.path.isfile(os.path.join(path, HISTORY_MANIFEST))
