from countmin._kernel.chunks import Chunked

class BufferColumn(Chunked):
    def __new__(cls, source: object, tick: int = 0) -> BufferColumn: ...
