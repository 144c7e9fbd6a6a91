"""The sources that some names stand for."""

import os
from collections.abc import Sequence

from countmin.errors import OptionError
from countmin.readers import folders
from countmin.readers.kafka.properties import Properties
from countmin.readers.kafka.topic import SCHEME, Topic
from countmin.readers.source import Source
from countmin.text.messages import option


def sources_of(names: Sequence[str], kafka_config: str | None = None) -> list[Source]:
    """A source for each name. A folder stands for the files in it and below it, in the order of their names."""
    if kafka_config is not None and not any(name.startswith(SCHEME) for name in names):
        raise OptionError(f"{option('kafka_config')} is for a topic, and no input begins with {SCHEME}; leave it out")
    sources: list[Source] = []
    for name in names:
        if name.startswith(SCHEME):
            sources.append(Topic(name, len(sources), Properties(kafka_config)))
        elif name == "-" or not os.path.isdir(name):
            sources.append(Source(name, len(sources)))
        else:
            for file in folders.files_in(name):
                sources.append(Source(file.path, len(sources), file.columns, file.table, name))
    return sources
