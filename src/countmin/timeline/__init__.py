"""Every question about time, answered once for windows, histories and boards alike.

    Query --> plan --> Timeline --> View over a Bucket --> result --> JSON, and back

A `query` is a checked period. On a board, the `plan` picks the window or the history that answers it. That store gives
a `view` of the period, and the functions in `questions` turn views into results. `asking` has the public methods that
every store inherits, and `encoding` writes and reads the results as JSON.

Times are seconds since the epoch. `calendar` and `cuts` say where the hours, days and weeks of a zone begin.
"""
