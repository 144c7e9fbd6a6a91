"""The errors that are particular to countmin."""


class FormatError(ValueError):
    """The bytes are not a whole, undamaged sketch that this release can read."""


class IncompatibleSketchError(ValueError):
    """Two sketches differ in a way that makes combining them meaningless. Neither was changed."""


class TooManyGroupsError(ValueError):
    """A row's group would be one more than the limit."""
