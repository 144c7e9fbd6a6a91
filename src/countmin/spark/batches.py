"""Which batch of which streaming query a sink is called for."""

import os

from pyspark.sql import DataFrame
from pyspark.sql.utils import is_remote

from countmin.clusters.sink_calls import SinkCall


def on_connect(checkpoint: str | os.PathLike[str] | None) -> bool:
    """Return whether this is Spark Connect, and there refuse a sink that was not given its query's checkpoint."""
    if (is_connect := bool(is_remote())) and checkpoint is None:
        raise ValueError("on Spark Connect, pass the query's checkpointLocation as checkpoint=, to tell replays by")
    return is_connect


def sink_call(
    batch: DataFrame, batch_id: int, checkpoint: str | os.PathLike[str] | None, is_connect: bool, sink: str
) -> SinkCall:
    """Return what identifies this call of a sink: the query, its run, the batch and the sink.

    On Spark Connect each run of a query has a process of its own, and so needs no name.
    """
    run = None if is_connect else batch.sparkSession.sparkContext.getLocalProperty("spark.jobGroup.id")
    return SinkCall(f"spark.query.{_query_id(batch, checkpoint)}", run, batch_id, sink)


def read_all(batch: DataFrame) -> None:
    """Read a batch that is skipped to its end, since a stateful query commits only the rows that were read."""
    batch.write.format("noop").mode("overwrite").save()


def _query_id(batch: DataFrame, checkpoint: str | os.PathLike[str] | None) -> str:
    """Return the id that a streaming query keeps for as long as it keeps its checkpoint."""
    session = batch.sparkSession
    if checkpoint is None:
        query = session.sparkContext.getLocalProperty("sql.streaming.queryId")
    else:
        query = session.read.json(os.path.join(checkpoint, "metadata"), schema="id string").first().id
    if query is None:
        raise RuntimeError("no streaming query is running this sink; pass it to writeStream.foreachBatch()")
    return str(query)
