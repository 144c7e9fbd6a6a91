"""The saved-file envelope and atomic writes."""

from countmin.storage.atomic import atomic_write, sync_folder
from countmin.storage.envelope import MAGIC, Reader, pack_numbers, seal

__all__ = ["MAGIC", "Reader", "atomic_write", "pack_numbers", "seal", "sync_folder"]
