"""What really happens to logs between two runs of `record`, against exact counts."""

import gzip
import json
from collections import Counter
from datetime import UTC, datetime

import pytest
from fuzzing import rounds

import countmin

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

START = 1_741_046_400
LINES = {
    "csv": lambda time, client, key: f"{datetime.fromtimestamp(time, UTC):%F %T},{client},{key}\n",
    "jsonl": lambda time, client, key: json.dumps({"time": time, "client": client, "q": key}) + "\n",
}
HEADERS = {"csv": b"time,client,q\n", "jsonl": b""}


class Server:
    """It writes a log, and the machine's jobs rotate, compress, trim and join its files."""

    def __init__(self, folder, format, rng):
        self.folder, self.header, self.rng = folder, HEADERS[format], rng
        self.log, self.numbers = folder / "log", iter(range(10**6))
        self.has_trimmed, self.new_files = False, 0  # since the last run
        folder.mkdir()
        self._begin()

    def _begin(self, hole=0):
        self.new_files += 1
        self.start, self.lines, self.unwritten, self.recorded = bytes(hole) + self.header, [], 0, 0
        self._save()

    def _save(self):
        text = self.start + b"".join(self.lines)
        self.log.write_bytes(text[: len(text) - self.unwritten])

    def write(self, lines, may_be_cut):
        self.lines += lines
        self.unwritten = self.rng.choice([0, 0, 1, 2, 3, 9, len(lines[-1]) - 1]) * may_be_cut
        self._save()

    def finish_line(self):
        self.unwritten = 0
        self._save()

    def rotate(self):
        self.finish_line()
        self.log.rename(self.folder / f"log.{next(self.numbers)}")
        self._begin()

    def copytruncate(self):
        self.finish_line()
        (self.folder / f"log.{next(self.numbers)}").write_bytes(self.log.read_bytes())
        self._begin(hole=self.rng.choice([self.log.stat().st_size, 70_000]))

    def trim(self):
        """Drop some of the recorded lines, and leave at least three."""
        if self.recorded > 3:
            dropped = self.rng.choice([self.rng.randrange(1, self.recorded - 2), self.recorded - 3])
            self.lines, self.recorded = self.lines[dropped:], self.recorded - dropped
            self.has_trimmed = True
            self._save()

    def _old_files(self):
        return sorted(self.folder.glob("log.*"), key=lambda file: int(file.name.split(".")[1]))

    def compress(self):
        for file in self._old_files()[:1]:
            if file.suffix != ".gz":
                file.with_name(file.name + ".gz").write_bytes(gzip.compress(file.read_bytes()))
                file.unlink()

    def join(self):
        """Append old files to an archive, in either order, unless that would put new rows before a trimmed file."""
        if self.has_trimmed and self.new_files > 1:
            return
        with (self.folder / "archive").open("ab") as archive:
            for file in self._old_files()[:: self.rng.choice([1, -1])]:
                text = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
                archive.write(text.lstrip(b"\0"))
                file.unlink()

    def note_recorded(self):
        self.recorded = max(len(self.lines) - bool(self.unwritten), 0)
        self.has_trimmed, self.new_files = False, 0


@pytest.mark.parametrize("format", LINES)
def test_each_row_of_two_servers_counts_once(tmp_path, format):
    for number, rng in enumerate(rounds(6)):
        folder, truth, time = tmp_path / str(number), Counter(), START
        folder.mkdir()
        servers = [Server(folder / name, format, rng) for name in ("a", "b")]
        history = countmin.History(tmp_path / f"past {number}", timezone="UTC", memory="256KiB")
        for night in range(14):
            seconds = range(time, time := time + 60 * rng.choice([2, 3, 10, 40, 300]), 60)
            shared = {second for second in seconds[night % 2 :: 2] if rng.random() < 0.5}  # both log a health check
            for server in servers:
                events = [
                    (second, "-", "health") if second in shared else (second, server.folder.name, f"coffee{second % 7}")
                    for second in seconds
                ]
                truth.update(key for _, _, key in events)
                server.write([LINES[format](*event).encode() for event in events], may_be_cut=len(events) > 2)
                for job in rng.sample(
                    [server.rotate, server.copytruncate, server.trim, server.compress, server.join], 2
                ):
                    if rng.random() < 0.6:
                        job()
            if night == 13:
                for server in servers:
                    server.finish_line()
            elif rng.random() < 0.2:
                continue
            for paths in rng.choice([[folder], [server.folder for server in servers]]):
                history.record(countmin.read(paths, format=format, key="q", time="time"))
            for server in servers:
                server.note_recorded()
            if not any(server.unwritten > 1 for server in servers):
                assert dict(history.most_common(100)) == truth, (number, night)
        history.close()
