"""Counts files, pipes and topics in a history, each row once.

`run` counts rows in a history without asking whether it has them, and `recording` builds `record` on that:

- Before anything is counted, `files` has each new file `scanned` for the hashes of its rows, and `overlaps` finds the
  rows that it shares with recorded files. `format_1` does that for the files of release 0.3, and `tables` goes by a
  Delta table's log.
- What they find is noted in each `file_to_read`, which leaves those rows out while the file is read.
- The commit stores the new counts together with what is to be remembered of the files.

Times are microseconds since the epoch, unless a name says that they are seconds.
"""
