"""Everything that the dashboard shows, in one answer.

`request.py` puts it together from the parts. Counts are sent as text, since JavaScript would round those past 2**53.
"""
