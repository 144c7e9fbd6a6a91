"""Why a board refuses. Each message gives the reason and the way out, and nothing has changed when one is raised."""


class RefusalError(ValueError):
    """The base of every refusal."""


class InvalidError(RefusalError):
    """What was asked is malformed."""


class TooLargeError(RefusalError):
    """A body or a key is past its limit."""


class UnknownBoardError(RefusalError):
    """There is no board of that name, or it has been removed."""


class HiddenKeyError(RefusalError):
    """The asker may not learn about this key."""


class ConflictError(RefusalError):
    """What was asked does not fit what the board is or holds."""


class MovedError(RefusalError):
    """The board has other offsets than those that the events follow."""


class KeyReusedError(RefusalError):
    """An idempotency key came with other events before."""


class UserRequiredError(RefusalError):
    """The board has a public list, and takes nothing without a user."""


class UnavailableError(RefusalError):
    """The same request may succeed later."""
