"""One small sketch of every kind that can be saved, the way to fill it, and the parts of its file."""

import importlib
import json
import struct
import zlib

from streams import SMALL

from countmin import TopDistinct, TopGroups
from countmin.storage.envelope import ZSTD

KINDS = SMALL | {"distinct": lambda: TopDistinct(memory="2KiB"), "groups": lambda: TopGroups(memory="8KiB")}

zstd = importlib.import_module(ZSTD)


def fill(sketch, keys, **options):
    """Count the keys. For a TopDistinct each row has an item of its own, and a TopGroups gets three groups."""
    if isinstance(sketch, TopDistinct):
        sketch.update(keys, range(len(keys)))
    elif isinstance(sketch, TopGroups):
        sketch.update(keys, groups=[row % 3 for row in range(len(keys))])
    else:
        sketch.update(keys, **options)


def parts(data):
    """A file's first 12 bytes, its parameters, and its payload as it is before compression."""
    end = 16 + int.from_bytes(data[12:16], "little")
    payload = zstd.decompress(data[end + 8 : -4])
    assert struct.unpack_from("<q", data, end) == (len(payload),)
    return data[:12], json.loads(data[16:end]), bytearray(payload)


def resealed(start, parameters, payload, stated_size=None):
    text = parameters if isinstance(parameters, bytes) else json.dumps(parameters).encode()
    size = struct.pack("<q", len(payload) if stated_size is None else stated_size)
    body = start + struct.pack("<I", len(text)) + text + size + zstd.compress(payload)
    return body + struct.pack("<I", zlib.crc32(body))
