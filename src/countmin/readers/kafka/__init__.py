"""A Kafka topic as one stream of batches, in the order of time.

A `topic` names it. Its `subscription` takes the `messages` of each partition from the `brokers`, the usual formats
and stages read them, and `merging` gives their rows by time. `continuity` finds where a partition goes on.
confluent-kafka is imported only when a topic is read.
"""
