"""Where the errors that release 0.3 pickled look for the class of their text."""

from countmin.text.messages import Message as Message
