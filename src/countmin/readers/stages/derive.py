"""Makes other values of a column's: a part of each, a URL's parameter, or an address's network."""

from collections.abc import Iterable

from countmin.keys.networks import networks_of
from countmin.readers.batch import Batch, Role
from countmin.readers.conditions import Extraction
from countmin.readers.faults import NoEffect
from countmin.readers.options import Options
from countmin.text.messages import option

NO_ADDRESS = NoEffect(
    f"{option('subnet')} found no IP address among the keys; choose the addresses' column with {option('key')}", True
)


def extract(batch: Batch, rules: Iterable[Extraction]) -> Batch:
    """Each rule's column becomes the first group of its pattern. Rows without a match are left out."""
    for column, pattern in rules:
        from countmin.keys import regex

        matched, (groups,) = regex.first_groups(batch.texts(column), pattern)
        batch = batch.with_column(column, groups).keep(matched.other_than(0))
    return batch


def from_urls(batch: Batch, options: Options) -> Batch:
    """Decode the key's parts, and make one of them its parameter. Rows without that parameter are left out."""
    if not (options.param or options.url_decode):
        return batch
    from countmin.keys.urls import parameter_of, url_decoded

    encoding = options.url_encoding
    parts: list[str | Role] = [*options.key] or [Role.KEY]
    with_parameter = parts[options.param_part - 1] if options.param else None
    for name in dict.fromkeys(parts):
        if options.param and name == with_parameter:
            values = parameter_of(batch.texts(name), options.param, encoding)
            batch = batch.with_column(name, values).keep(values.present())
        elif options.url_decode:
            batch = batch.with_column(name, url_decoded(batch.texts(name), encoding))
    return batch


def to_networks(batch: Batch, options: Options) -> Batch:
    """Each chosen part of the key that is an IP address becomes its network. Any other stays as it is."""
    if options.subnet is None:
        return batch
    addresses = 0
    for name in [options.key[options.subnet_part - 1]] if options.subnet_part else options.key or [Role.KEY]:
        networks, found = networks_of(batch.texts(name), options.subnet)
        addresses += found
        batch = batch.with_column(name, networks)
    return batch if addresses else batch._replace(no_effect=(*batch.no_effect, NO_ADDRESS))
