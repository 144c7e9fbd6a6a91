"""Writes a manifest as JSON with a format number and a checksum, and reads those of every format back."""

import msgspec
from zlib_ng.zlib_ng import crc32

from countmin.errors import FormatError
from countmin.history.columns import UNNAMED, CountedColumns
from countmin.history.manifest import Manifest
from countmin.history.sections import damage
from countmin.sketches import checks, layout
from countmin.storage import saved_rules
from countmin.timeline.calendar import Calendar

FORMAT = 2


class _Envelope(msgspec.Struct):
    format: int
    checksum: int = 0
    history: msgspec.Raw = msgspec.Raw()


def encode(manifest: Manifest) -> bytes:
    text = msgspec.json.encode(manifest)
    return msgspec.json.encode(_Envelope(FORMAT, crc32(text), msgspec.Raw(text))) + b"\n"


def decode(data: bytes, path: str) -> Manifest:
    """Read and check a manifest. Any fault raises a FormatError that names `path`."""
    try:
        envelope = msgspec.json.decode(data, type=_Envelope)
        if envelope.format > FORMAT:
            raise FormatError(
                f"{path} is in format {envelope.format}, and this release reads {FORMAT}; upgrade countmin"
            )
        if envelope.format < 1 or crc32(envelope.history) != envelope.checksum:
            raise ValueError("its checksum is wrong")
        manifest = msgspec.json.decode(envelope.history, type=Manifest)
        checks.seed(manifest.seed)
        checks.whole("the table's size", layout.check(**manifest.shape), 1, manifest.memory)
        saved_rules.read_rules(manifest.rules)
        order = list(zip(manifest.dates(), [day.start for day in manifest.days], strict=True))
        if order != sorted(order):
            raise ValueError("its days are out of order")
    except FormatError:
        raise
    except (KeyError, TypeError, ValueError, msgspec.DecodeError) as error:
        raise damage(path, str(error)) from None
    try:
        Calendar(manifest.timezone)
    except ValueError:
        raise FormatError(
            f"{path} is in the time zone {manifest.timezone!r}, which this machine does not know; upgrade tzdata"
        ) from None
    return _with_columns(manifest) if envelope.format == 1 else manifest


def _with_columns(manifest: Manifest) -> Manifest:
    """Fill in the columns of a manifest of format 1, which names only those of the key.

    Its files show whether the rows had users and groups.
    """
    rules = saved_rules.read_rules(manifest.rules)
    if not rules.dates:  # it has counted no rows of files
        return manifest
    user = (UNNAMED,) if any(day.users or day.forgot_users for day in manifest.days) else ()
    by = (UNNAMED,) if manifest.groups else ()
    return msgspec.structs.replace(manifest, columns=(CountedColumns(rules.columns, user, None, by),))
