"""One post of an outbox, which collects events until it is made."""

from countmin.client.events import names_user

LARGEST_POST = 1_000_000  # bytes; nginx takes up to 1 MiB by default


class WaitingPost:
    """Some events as JSON Lines, to be posted together at the time `due` of `time.monotonic`.

    A post that is sealed takes no more events, and is made as soon as its turn comes.
    """

    def __init__(self, due: float = 0, *, is_sealed: bool = False) -> None:
        self.body = bytearray()
        self.events = 0
        self.due = due
        self.is_sealed = is_sealed

    def takes(self, size: int) -> bool:
        """Return whether so many more bytes may be added."""
        return not self.is_sealed and len(self.body) + size <= LARGEST_POST

    def split_by_user(self) -> list["WaitingPost"]:
        """Return a sealed post of the events without a user, and then one of the others. An empty one is left out."""
        without_user = WaitingPost(is_sealed=True)
        with_user = WaitingPost(is_sealed=True)
        for line in self.body.splitlines(keepends=True):
            part = with_user if names_user(line) else without_user
            part.body += line
            part.events += 1
        return [part for part in (without_user, with_user) if part.events]
