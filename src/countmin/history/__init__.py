"""Hours and days on disk. docs/file-format.md describes the folder.

Adding: `base` hands events to the kernel, which counts those of the open hour and keeps the others in the `backlog`.
The `writer` opens and stores each `open_bucket`, and commits a `manifest` to the `folder`.

Asking: a `snapshot` picks the `buckets` of a period, and its `view` adds up their `counts`.
"""
