"""The network of an address."""

import re


def network(text: str, bits: tuple[int, int]) -> str | None:
    """Return the network of an IPv4 or IPv6 address with these bits, or None if the text is no address.

    >>> [network(text, (24, 48)) for text in ("192.0.2.1:443", "[2001:db8::1]:443", "::ffff:192.0.2.1", "/a")]
    ['192.0.2.0/24', '2001:db8::/48', '192.0.2.0/24', None]
    """
    if not (found := re.fullmatch(r"\s*(?:([\d.]{7,15})(?::\d+)?|\[(.*)\](?::\d+)?|([\w.]*:[\w:.%]+))\s*", text)):
        return None
    import ipaddress

    try:
        address = ipaddress.ip_address((found[1] or found[2] or found[3] or "").partition("%")[0])
    except ValueError:
        return None
    address = getattr(address, "ipv4_mapped", None) or address
    return str(ipaddress.ip_network((address, bits[address.version == 6]), strict=False))
