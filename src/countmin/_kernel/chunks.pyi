from countmin._kernel.column import Column

class Chunked(Column):
    def __len__(self) -> int: ...
