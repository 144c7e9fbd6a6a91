import importlib.util
import os
import shutil
import signal
import socket
import sys
import time

import pytest
from prerequisites import leave_out

from clusters.engines import SPARK_JARS, WORKER_ZONE


@pytest.fixture(scope="package")
def classic(tmp_path_factory):
    """Two executor processes, in another time zone than the session. The driver is also a Connect server."""
    if not shutil.which("java") and "JAVA_HOME" not in os.environ:
        leave_out("the Spark tests need Java 17 or later")
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

    with socket.create_server(("127.0.0.1", 0)) as probe:
        free_port = probe.getsockname()[1]
    settings = {
        "spark.driver.extraClassPath": f"{SPARK_JARS}/*",
        "spark.executor.extraClassPath": f"{SPARK_JARS}/*",
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(free_port),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.executorEnv.TZ": WORKER_ZONE,
        "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",  # short jobs: start quickly
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.sql.session.timeZone": "America/New_York",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "500",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    on_interrupt = signal.getsignal(signal.SIGINT)  # Spark puts its own in place
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_HOSTNAME", "localhost")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        session = SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate()
    session.sparkContext.setLogLevel("OFF")
    yield session
    session.stop()
    signal.signal(signal.SIGINT, on_interrupt)
    SparkContext._gateway.proc.communicate()  # the JVM ends when its input does


@pytest.fixture(scope="module", params=["classic", "connect"])
def spark(classic, request):
    """A session of each kind."""
    if request.param == "classic":
        yield classic
        return
    if not importlib.util.find_spec("grpc_status"):
        leave_out("the Spark Connect tests need pyspark[connect]")
    from pyspark.sql import SparkSession

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")  # as `getOrCreate` sets it; it would refuse beside `classic`
        address = f"sc://127.0.0.1:{classic.conf.get('spark.connect.grpc.binding.port')}"
        session = SparkSession.builder.remote(address).create()
        yield session
        session.stop()


@pytest.fixture(scope="module")
def client():
    """Two worker processes, in another time zone than the client."""
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "env": {"TZ": WORKER_ZONE}}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        client.run(time.tzset)
        yield client


@pytest.fixture
def zone(request):
    """Sets TZ in this process to the test's parameter."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", request.param)
        time.tzset()
        yield
    time.tzset()
