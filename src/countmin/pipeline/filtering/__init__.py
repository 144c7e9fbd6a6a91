"""Writes the rows whose keys' exact counts lie in a range.

`run` finds the counts, and then reads the rows once more. `choice` says which rows and lines of each batch stay. A
writer of `text_rows` or `parquet_rows` copies those to one of the `targets`. `written_fields` finds a field's bytes.
"""
