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
            self._check_tokens()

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

    def _check_tokens(self) -> None:
        """Refuse OAUTHBEARER without a source of tokens. librdkafka would wait for ever for a program to give one."""
        values = {name: value.lower() for name, value in self.values.items()}
        uses_sasl = values.get("security.protocol", "").startswith("sasl")
        needs_tokens = uses_sasl and "oauthbearer" in (values.get("sasl.mechanism"), values.get("sasl.mechanisms"))
        is_fetched = values.get("sasl.oauthbearer.method") == "oidc"
        is_made_up = values.get("enable.sasl.oauthbearer.unsecure.jwt") in ("true", "t", "1")
        if needs_tokens and not (is_fetched or is_made_up):
            raise OptionError(
                f"{self._path}: OAUTHBEARER has no source of tokens; set sasl.oauthbearer.method=oidc, with "
                "sasl.oauthbearer.client.id, sasl.oauthbearer.client.secret and sasl.oauthbearer.token.endpoint.url"
            )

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
