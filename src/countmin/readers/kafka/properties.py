"""The file of librdkafka's properties. Any line may hold a password, so no message shows one."""

import re

from countmin.errors import OptionError

_MAY_BE_SECRET = re.compile("password|secret|passphrase|token|config|pem|extensions")


class Properties:
    """Lines of `name=value`, and comments. A property without a value keeps its default."""

    def __init__(self, path: str | None) -> None:
        self._path, self.values, self._lines = path, dict[str, str](), dict[str, int]()
        if path is not None:
            self._read(path)

    def _read(self, path: str) -> None:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            for number, line in enumerate(map(str.strip, file), 1):
                if not line or line.startswith(("#", "!")):
                    continue
                if not (found := re.fullmatch(r"([\w.]+)\s*=\s*([^\0\ufffd]*)", line, re.ASCII)):
                    raise OptionError(
                        f"{path}, line {number}: write each property like security.protocol=ssl, in UTF-8"
                    )
                if found[2]:
                    self.values[found[1]], self._lines[found[1]] = found[2], number

    def refusal(self, reason: str) -> OptionError:
        """For what librdkafka says of them, which may quote a line."""
        for name, number in self._lines.items():
            if reason == f'No such configuration property: "{name}"':
                return OptionError(
                    f"{self._path}, line {number}: librdkafka has no such property; see its CONFIGURATION.md"
                )
            if f'property "{name}"' in reason:
                return OptionError(
                    f"{self._path}, line {number}: {name} cannot have that value; give one property a line"
                )
        return OptionError(f"{self._path}: {self.without_secrets(reason)}")

    def without_secrets(self, text: str) -> str:
        secrets = (value for name, value in self.values.items() if _MAY_BE_SECRET.search(name))
        for word in sorted(
            (word for value in secrets for word in re.findall(r"[^\s=]+", value)), key=len, reverse=True
        ):
            text = re.sub(rf"(?<!\w){re.escape(word)}(?!\w)", "…", text)
        return text
