"""Each row's key, and its user and group."""

from countmin._kernel.scan.keys import join
from countmin.keys import spellings
from countmin.readers.batch import Batch, Role
from countmin.readers.faults import Fault
from countmin.readers.options import DASH_IS_EMPTY, Options
from countmin.readers.stages.values import without_dashes


def choose_keys(batch: Batch, options: Options) -> Batch:
    """The key's parts as one, as `compound.join_key` spells it. A row needs only one of them."""
    if options.format in ("lines", "words") and not (options.key or options.normalize):
        return batch  # these give no empty key
    parts = [batch.texts(name) for name in options.key or [Role.KEY]]
    if options.normalize and not options.splits_keys:  # words and lines are normalized once they are apart
        parts = list(map(spellings.normalized, parts))
    keys = parts[0] if len(parts) == 1 else join(tuple(parts), ord("\t"))
    return batch.with_column(Role.KEY, keys).skip_empty(keys, Fault.NO_KEY, "key", options.key)


def choose_users_and_groups(batch: Batch, options: Options) -> Batch:
    """The values to count as distinct are users too. A row needs one of those, but no other user and no group."""
    if options.by is not None:
        batch = batch.with_column(Role.GROUP, batch.texts(options.by))
    if (name := options.user or options.distinct) is None:
        return batch
    users = without_dashes(batch.texts(name)) if options.format in DASH_IS_EMPTY else batch.texts(name)
    batch = batch.with_column(Role.USER, users)
    return batch if options.distinct is None else batch.skip_empty(users, Fault.NO_ITEM, "column", [name])


def normalize_pieces(batch: Batch, options: Options) -> Batch:
    """Normalize the words or lines that keys were split into."""
    if not (options.normalize and options.splits_keys):
        return batch
    keys = spellings.normalized(batch.texts(Role.KEY))
    return batch.with_column(Role.KEY, keys).keep(keys.present())


def fold_case(batch: Batch, options: Options) -> Batch:
    if not options.ignore_case:
        return batch
    return batch.with_column(Role.KEY, spellings.case_folded(batch.texts(Role.KEY)))
