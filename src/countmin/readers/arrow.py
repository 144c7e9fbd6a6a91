"""A batch of rows as an Arrow record batch, for programs that iterate over `countmin.read`."""

import pyarrow as pa

from countmin._kernel.columns.texts import Texts
from countmin.keys.arrow import to_integers, to_strings
from countmin.readers.batch import Batch, Role


def to_record_batch(batch: Batch) -> pa.RecordBatch:
    """A batch that has been through the stages, for programs. An empty user or group is null."""
    arrays = {}
    for role in Role:
        if isinstance(column := batch.columns.get(role), Texts):
            arrays[role.value] = _valid_strings(column)
        elif column is not None:
            arrays[role.value] = to_integers(column).view(
                pa.timestamp("us", "UTC") if role is Role.TIME else pa.int64()
            )
    return pa.RecordBatch.from_pydict(arrays)


def _valid_strings(texts: Texts) -> pa.Array:
    r"""Arrow's strings must be UTF-8, so a stray byte is written as \xff."""
    strings = to_strings(texts)
    try:
        strings.validate(full=True)
    except pa.ArrowInvalid:
        strings = pa.array([text.decode(errors="backslashreplace") for text in texts], pa.string())
    if not texts.missing():
        return strings
    import pyarrow.compute as pc

    return pc.if_else(pc.equal(strings, ""), None, strings)
