"""Carries rows from a reader into a sketch, a window or a history.

`rows` has `countmin.read`. Each reading of its rows is a pass, and `passes` has the one loop that reads them, on the
`threads`. From there, rows take one of these ways:

- `counting` feeds a sketch to which their order does not matter.
- `ordering` sorts them by time, and the `player` counts them into a window. `replay` has the public functions.
- `record` counts each of them once in a history.
- `frequent` makes the passes that find exact counts, and `filtering` writes the rows whose counts are in a range.
"""
