from typing import final

def close_descriptor(descriptor: int) -> None: ...

@final
class SharedFile:
    def __new__(cls, descriptor: int, size: int) -> SharedFile: ...
