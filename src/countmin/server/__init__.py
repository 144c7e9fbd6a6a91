"""The hot list as an HTTP service. See docs/service.md.

An event's way in: `guard` admits its request, `uploads` reads the body within a budget, and `writer` queues it for one
thread. There `bodies` checks it and dates it by bucket, and `ledger` commits it to the `store`, counts it, and lets
the reply go. Whatever can refuse a request does so before the commit.
"""
