"""A real Apache Kafka broker on loopback, from the jars that `make kafka` fetches."""

import contextlib
import itertools
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

JARS = Path(sys.prefix, "kafka")
CLUSTER = "Y291bnRtaW4tdGVzdHMtMQ"
PASSWORD = "open sesame"
PATIENCE = 120  # seconds after which a broker has hung
_JAVA = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-cp", f"{JARS}/*"]
_SETTINGS = """
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:{controller}
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:{plain},CONTROLLER://127.0.0.1:{controller},SASL_SSL://127.0.0.1:{guarded},\\
    FAR://127.0.0.1:{far}
advertised.listeners=PLAINTEXT://127.0.0.1:{plain},SASL_SSL://127.0.0.1:{guarded},FAR://127.0.0.1:{relay}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL,FAR:SSL
sasl.enabled.mechanisms=PLAIN
listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \\
    user_counter="{password}";
ssl.keystore.type=PEM
ssl.keystore.location={folder}/key-and-certificate.pem
log.dirs={folder}/logs
auto.create.topics.enable=false
log.retention.ms=-1
log.cleaner.backoff.ms=200
log.cleaner.dedupe.buffer.size=4000000
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
broker.heartbeat.interval.ms=200
broker.session.timeout.ms=1000
message.max.bytes=4000000
"""


def lacking():
    """What keeps a broker from starting here, if anything."""
    if not (shutil.which("java") and shutil.which("openssl") and list(JARS.glob("kafka_*.jar"))):
        return "a Kafka broker needs Java, openssl and the jars of `make kafka`"
    return None


def free_ports(count):
    with contextlib.ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class Broker:
    """`address` is open to anyone, and `guarded_address` takes TLS and the user `counter`.

    `far_port` takes TLS, and tells its clients to come through `relay_port`.
    """

    def __init__(self, folder):
        from confluent_kafka.admin import AdminClient

        plain, controller, guarded, self.far_port, self.relay_port = free_ports(5)
        self.address, self.guarded_address = f"127.0.0.1:{plain}", f"127.0.0.1:{guarded}"
        self._settings, self._log, self._names = folder / "broker.properties", folder / "log", itertools.count()
        ports = {"plain": plain, "controller": controller, "guarded": guarded}
        ports |= {"far": self.far_port, "relay": self.relay_port}
        self.data = folder / "logs"
        self._settings.write_text(_SETTINGS.format(folder=folder, password=PASSWORD, **ports))
        self.certificate = self._make_certificate(folder)
        command = [*_JAVA, "kafka.tools.StorageTool", "format", "-t", CLUSTER, "-c", self._settings]
        formatted = subprocess.run(command, capture_output=True, text=True)
        assert not formatted.returncode, formatted.stderr
        self.client_settings = {"bootstrap.servers": self.address, "log_level": 0, "reconnect.backoff.max.ms": 300}
        self.admin = AdminClient(self.client_settings)
        self.start()

    @staticmethod
    def _make_certificate(folder):
        key, certificate = folder / "key.pem", folder / "certificate.pem"
        request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
        subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
        (folder / "key-and-certificate.pem").write_text(key.read_text() + certificate.read_text())
        return certificate

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        without_sanitizers = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
        with self._log.open("w") as log:
            command = [*_JAVA, "kafka.Kafka", self._settings]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=without_sanitizers)
        self._until(lambda: self.admin.describe_cluster(request_timeout=1).result().nodes)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def crash_and_restart(self):
        self.kill()
        self.start()

    def _until(self, condition):
        from confluent_kafka import KafkaException

        deadline = time.monotonic() + PATIENCE
        while True:
            assert self.process.poll() is None, self._log.read_text()
            assert time.monotonic() < deadline, "the broker does not answer"
            with contextlib.suppress(KafkaException):
                if condition():
                    return
            time.sleep(0.05)

    def new_topic(self, partitions=1, name=None, settings=None):
        from confluent_kafka.admin import NewTopic

        topic = KafkaTopic(self, name or f"topic-{next(self._names)}")
        wanted = NewTopic(topic.name, partitions, config=settings or {})
        self._until(lambda: self.admin.create_topics([wanted])[topic.name].result() is None)
        self._until(lambda: len(topic.ends()) == partitions)
        return topic


class KafkaTopic:
    def __init__(self, broker, name):
        self.broker, self.name, self.url = broker, name, f"kafka://{broker.address}/{name}"

    def producer(self, settings=None):
        from confluent_kafka import Producer

        usual = {"enable.idempotence": True, "message.max.bytes": 4_000_000, "queue.buffering.max.messages": 0}
        return Producer(self.broker.client_settings | usual | (settings or {}))

    def write(self, values, partition=0, at=None, producer=None):
        """`at` is one time in seconds, or one for each value. Without a producer, they are committed on return."""
        writer = self.producer() if producer is None else producer
        for value, moment in zip(values, at if isinstance(at, list) else itertools.repeat(at), strict=False):
            writer.produce(self.name, value, partition=partition, timestamp=round((moment or 0) * 1000))
        if producer is None:
            assert writer.flush(PATIENCE) == 0

    def ends(self):
        from confluent_kafka import TopicCollection, TopicPartition
        from confluent_kafka.admin import OffsetSpec

        admin = self.broker.admin
        partitions = admin.describe_topics(TopicCollection([self.name]))[self.name].result().partitions
        found = admin.list_offsets({TopicPartition(self.name, each.id): OffsetSpec.latest() for each in partitions})
        return {key.partition: future.result().offset for key, future in found.items()}

    def drop_before(self, offset, partition=0):
        from confluent_kafka import TopicPartition

        for future in self.broker.admin.delete_records([TopicPartition(self.name, partition, offset)]).values():
            future.result()

    def segment(self, partition=0):
        """The file of the partition's first messages."""
        return self.broker.data / f"{self.name}-{partition}" / f"{0:020}.log"

    def cut_to(self, size):
        """The broker crashes, and only so many bytes of the first partition had reached its disk."""
        self.broker.kill()
        os.truncate(self.segment(), size)
        self.broker.start()
        self.broker._until(self.ends)

    def grow_to(self, partitions):
        from confluent_kafka.admin import NewPartitions

        self.broker.admin.create_partitions([NewPartitions(self.name, partitions)])[self.name].result()
        self.broker._until(lambda: len(self.ends()) == partitions)

    def make_anew(self, partitions=1):
        self.broker.admin.delete_topics([self.name])[self.name].result()
        self.broker.new_topic(partitions, self.name)
