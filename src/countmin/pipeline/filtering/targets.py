"""Where filtered rows are written to: one open file, or a new file in a folder for each input."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import BinaryIO

from countmin.errors import InputError, OptionError
from countmin.readers import archives
from countmin.readers.source import Source
from countmin.storage.atomic import atomic_write
from countmin.text.messages import option


def unlike_files(first: Source, other: Source, difference: str) -> InputError:
    return InputError(
        f"{other.name} differs from {first.name} in its {difference}, so their rows cannot be written as one file; "
        f"write one for each with {option('into')}"
    )


def check_apart(output: BinaryIO, sources: Sequence[Source]) -> None:
    """Refuse an open file that is one of the inputs."""
    try:
        written = os.fstat(output.fileno())
    except (AttributeError, OSError):  # it is no file of the system
        return
    if same := next((source for source in sources if os.path.samestat(written, source.status())), None):
        raise InputError(f"{same.name} is both an input and the output; write to another file")


def paths_in(folder: str, sources: Sequence[Source]) -> list[str]:
    """Return a new path for each source. It keeps its place below the folder that all the inputs lie in."""
    if pipe := next((source for source in sources if not source.is_at_path), None):
        raise OptionError(f"{pipe.name} has no name to give a file in {folder}; leave {option('into')} out")
    common = os.path.commonpath([os.path.abspath(source.named_folder) for source in sources])
    paths = [os.path.join(folder, os.path.relpath(source.path, common)) for source in sources]
    if len(set(paths)) < len(paths):
        raise OptionError(f"a file is among the inputs twice, and {option('into')} writes each once; name it once")
    if taken := next(filter(os.path.lexists, paths), None):
        raise InputError(f"{taken} exists, and no file is written over; choose another folder, or remove it first")
    return paths


@contextmanager
def new_file(path: str, like: Source) -> Iterator[BinaryIO]:
    """Open a file that is compressed as the source is, and no easier to read. It appears if the block ends well."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    compression = archives.compression_of(like.head)
    with atomic_write(path) as file:
        mode = os.fstat(file.fileno()).st_mode & (like.status().st_mode | 0o600)
        os.fchmod(file.fileno(), mode)
        with archives.compressing(file, compression) if compression else nullcontext(file) as stream:
            yield stream
