"""`kafka://HOST:PORT/TOPIC`."""

import re
from collections.abc import Iterable

from countmin.errors import OptionError
from countmin.readers.faults import Place
from countmin.readers.kafka.properties import Properties
from countmin.readers.source import Source
from countmin.text.messages import option, quote

_METADATA = frozenset({"partition", "offset", "key", "topic", "headers", "timestamp"})
SCHEME = "kafka://"
_BROKER = r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\])(?::[0-9]{1,5})?"
_ADDRESS = rf"{SCHEME}(?P<brokers>{_BROKER}(?:,{_BROKER})*)/(?P<topic>[\w.-]{{1,249}})/?"


class Topic(Source):
    """It is live, as a pipe is."""

    has_messages = True

    def __init__(self, address: str, index: int, properties: Properties) -> None:
        example = f"write it like {SCHEME}localhost:9092/searches"
        if re.search("[@?#]", address):  # it may hold a secret, so it is not shown
            raise OptionError(
                f"a topic's address can have no user, password or query; {example}, and put those in the file of "
                f"{option('kafka_config')}"
            )
        found = re.fullmatch(_ADDRESS, address, re.ASCII)
        if not found or any(int(port) > 65535 for port in re.findall(r":(\d+)(?:,|$)", found["brokers"])):
            raise OptionError(f"{quote(address, 200)} is no address of a topic; {example}")
        self.brokers, self.topic, self.properties = found["brokers"], found["topic"], properties
        self.path = self.name = address
        self.origin, self.folder_columns = Place(index, address, 1, "message"), {}
        self.live, self.size, self.position, self._head = True, 0, 0, b""
        self.was_reached = False  # from then on, its brokers are waited for


def hint_on_metadata(columns: Iterable[str]) -> str:
    """Return the end of a message about absent columns, if one is named like what Kafka keeps beside a value."""
    if _METADATA.isdisjoint(columns):
        return ""
    return "; only a message's value is read, but the rows of countmin.read() in Python have its partition and offset"
