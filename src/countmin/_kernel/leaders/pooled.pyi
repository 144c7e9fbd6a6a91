from typing import Any

def leaders(
    gains: list[Any], losses: list[Any], n: int, kind: int, prefix: bytes = b"", spans: list[Any] | None = None
) -> tuple[list[tuple[bytes | int, int, int]], int]: ...
