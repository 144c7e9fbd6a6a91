"""The errors that are particular to countmin."""

from countmin.text.messages import Message


class InputError(ValueError):
    """The input cannot be read as asked. The message names the place, the rule and the way out."""

    def __init__(self, message: str) -> None:
        super().__init__(Message(message))


class OptionError(InputError):
    """An option is wrong, or cannot take effect."""


class FormatError(ValueError):
    """The bytes are not a whole, undamaged sketch that this release can read."""


class IncompatibleSketchError(ValueError):
    """Two sketches differ in a way that makes combining them meaningless. Neither was changed."""


class TooManyGroupsError(ValueError):
    """A row's group would be one more than the limit."""


def missing_extra(extra: str, error: ImportError) -> ImportError:
    way_out = f"install the extra countmin[{extra}], as with pip install '.[{extra}]' in a clone"
    return ImportError(f"countmin lacks a package for {extra.capitalize()} ({error}); {way_out}")
