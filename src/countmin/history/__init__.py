"""Hours and days on disk. docs/file-format.md describes the folder.

Adding: `base` hands events to the kernel, which counts those of the open hour and keeps the others in the `backlog`.
The `writer` opens and stores each `open_bucket`, lets days go by the rules of `expiry`, and commits a `manifest` to the
`folder`.

Asking: `readable` takes a `snapshot`, which picks the `buckets` of a period, with `late_counts` for the backlog.
`period` adds up their `counts`, and `part_of_day` sees that a user counts once in the hours of one day.

For `pipeline.record`, a history remembers its `columns` and what was `recorded`. `forgetting` removes days.
"""
