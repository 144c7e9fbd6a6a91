"""Files and pipes to batches of (keys, counts, times).

A `Source` gives bytes, `blocks` cuts them between records, a format's module picks fields out of each block, and
`rows` turns the fields into a `Batch`. `feed` deals that work to threads; `timeline` puts it in order of time.
Only plain lines are read without pyarrow, so every other module is imported when its format is met.
"""

from countmin.readers.batch import Batch
from countmin.readers.faults import InputError, Tally
from countmin.readers.options import ReadOptions
from countmin.readers.reader import Reader
from countmin.readers.source import Source

__all__ = ["Batch", "InputError", "ReadOptions", "Reader", "Source", "Tally"]
