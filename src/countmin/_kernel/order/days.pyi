from countmin._kernel.columns.numbers import Numbers

def on_their_days(
    times: Numbers, previous: int | None, earlier: int | None, disorder: int
) -> tuple[Numbers, int | None, int | None]: ...
