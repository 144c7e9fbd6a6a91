from typing import Any

def leaders(
    gains: list[Any], losses: list[Any], n: int, kind: int
) -> tuple[list[tuple[bytes | int, int, int]], int]: ...
