"""The saved-file envelope, atomic writes, and the lock of a folder."""

from countmin.storage.atomic import atomic_write, sync_file, sync_folder
from countmin.storage.envelope import MAGIC, SavedFile, pack_numbers, seal, seal_uncompressed
from countmin.storage.locks import lock_folder

__all__ = [
    "MAGIC",
    "SavedFile",
    "atomic_write",
    "lock_folder",
    "pack_numbers",
    "seal",
    "seal_uncompressed",
    "sync_file",
    "sync_folder",
]
