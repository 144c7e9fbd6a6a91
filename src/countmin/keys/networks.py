"""IP addresses in text, and their networks."""

import re
from contextlib import suppress
from typing import TYPE_CHECKING

from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan.networks import networks
from countmin.keys.strings import with_odd_rows

if TYPE_CHECKING:
    from ipaddress import IPv4Address, IPv6Address


_ADDRESS = r"([\d.]{7,15})(?::\d+)?|\[(.*)\](?::\d+)?|([\w.]*:[\w:.%]+)"
_WITH_DOTTED_PORT = r"([\w:.]+)\.\d+:?"  # as tcpdump writes it


def address_in(text: str) -> "IPv4Address | IPv6Address | None":
    """Return the address that a text is, with or without a port. An IPv4 address within an IPv6 one is IPv4."""
    for pattern in (_ADDRESS, _WITH_DOTTED_PORT):
        if found := re.fullmatch(pattern, text.strip()):
            import ipaddress

            with suppress(ValueError):
                address = ipaddress.ip_address("".join(found.groups("")).partition("%")[0])
                return getattr(address, "ipv4_mapped", None) or address
    return None


def network_named(text: str) -> tuple[str, int] | None:
    """Return the usual spelling and the bits of a network such as 192.0.2.0/24, or None for any other text.

    >>> network_named("192.0.2.7/24"), network_named("::ffff:192.0.2.0/120"), network_named("3/4")
    (('192.0.2.0/24', 24), ('192.0.2.0/24', 24), None)
    """
    if not re.fullmatch(r"[0-9A-Fa-f]*[.:][0-9A-Fa-f.:]+/[0-9]{1,3}", text):
        return None
    import ipaddress

    try:
        named = ipaddress.ip_network(text, strict=False)
    except ValueError:
        return None
    if mapped := getattr(named.network_address, "ipv4_mapped", None):
        named = ipaddress.ip_network((mapped, named.prefixlen - 96))
    return str(named), named.prefixlen


def network(text: str, bits: tuple[int, int]) -> str | None:
    """Return the network of an IPv4 or IPv6 address with these bits, or None if the text is no address.

    >>> [network(text, (24, 48)) for text in ("192.0.2.1:443", "[2001:db8::1]:443", "::ffff:192.0.2.1", "/a")]
    ['192.0.2.0/24', '2001:db8::/48', '192.0.2.0/24', None]
    """
    if (address := address_in(text)) is None:
        return None
    import ipaddress

    return str(ipaddress.ip_network((address, bits[address.version == 6]), strict=False))


def networks_of(texts: Texts, bits: tuple[int, int]) -> tuple[Texts, int]:
    """Return the column with each address replaced by its network, and the number of addresses in it."""
    found, odd = networks(texts, *bits)
    found = with_odd_rows(found, texts, odd, lambda text: network(text, bits) or "")
    others = found.absent()
    return found.replace(others, texts.take(others)), len(texts) - len(others)
