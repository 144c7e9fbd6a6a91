"""The saved-file envelope and atomic writes."""

from countmin.storage.atomic import atomic_write, sync_file, sync_folder
from countmin.storage.envelope import MAGIC, SavedFile, pack_numbers, seal, seal_uncompressed

__all__ = [
    "MAGIC",
    "SavedFile",
    "atomic_write",
    "pack_numbers",
    "seal",
    "seal_uncompressed",
    "sync_file",
    "sync_folder",
]
