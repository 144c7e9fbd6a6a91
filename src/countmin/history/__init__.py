"""Hours and days on disk. docs/file-format.md describes the folder.

Adding: `base` hands events to the kernel, which counts those of the open hour and keeps the others in the `backlog`.
The `writer` opens and stores each `open_bucket`, lets days go by the rules of `expiry`, and commits a `manifest` to the
`folder`.

Asking: a `snapshot` picks the `buckets` of a period, with `late_counts` for the backlog, and its `view` adds up their
`counts`.

For `pipeline.record`, a history remembers its `columns` and what was `recorded`. `forgetting` removes days.
"""
