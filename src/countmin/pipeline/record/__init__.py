"""Files, pipes and topics into a history, each row once.

`run` is one call of `record`. Before it counts, `files` has each new file `scanned`, and `overlaps` finds the rows that
it shares with recorded files. `format_1` does that for the files of release 0.3, and `tables` goes by a Delta table's
log. What they find is noted in each `file_to_read`, which leaves those rows out as the file is read.
"""
