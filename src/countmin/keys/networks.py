"""IP addresses in text, and their networks."""

import re
from typing import TYPE_CHECKING

from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan.networks import networks
from countmin.keys.strings import with_odd_rows

if TYPE_CHECKING:
    from ipaddress import IPv4Address, IPv6Address


def address_in(text: str) -> "IPv4Address | IPv6Address | None":
    """Return the address that a text is, with or without a port. An IPv4 address within an IPv6 one is IPv4."""
    if not (found := re.fullmatch(r"\s*(?:([\d.]{7,15})(?::\d+)?|\[(.*)\](?::\d+)?|([\w.]*:[\w:.%]+))\s*", text)):
        return None
    import ipaddress

    try:
        address = ipaddress.ip_address((found[1] or found[2] or found[3] or "").partition("%")[0])
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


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
