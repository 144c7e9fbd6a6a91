"""Boards: named hot lists, each with its windows, journal, alarms and hidden terms.

`registry` holds the boards, and each `board` has a `folder` and a `writer` thread of its own. That thread takes a
post's `events` through `admission`, and the `ledger` commits them to the `store`, counts them, and lets the reply go.
Whatever can refuse a post does so before the commit. `answering` puts questions to the windows
and to the history, which is in `past`.

A post may bring `sketches` in place of events, and `advances` of its source's offsets. `backup` copies the folder.
`jumps` lets the ledger undo a step of the clock, and `public` decides what a public list may show.
"""
