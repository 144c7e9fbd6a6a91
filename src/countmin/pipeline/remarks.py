"""Remarks on what was counted, for mistakes that show only once the rows have been read."""

import re

from countmin.readers import formats
from countmin.readers.reader import Reader
from countmin.text.messages import option


def remark_on_encoding(reader: Reader, keys: set[str]) -> None:
    """Suggest an encoding if some of these keys are not UTF-8. Input is counted as bytes, so nothing else tells."""
    texts = [each for each in reader.inputs.values() if "encoding" in formats.describe(each.format or "").takes]
    odd = [key for key in keys if re.search("[\0\udc80-\udcff]", key)]
    if odd and texts and texts[0].encoding is None:
        example = "utf-16" if any("\0" in key for key in odd) else "gb18030 or cp1252"
        reader.account.conclusions.append(
            f"{len(odd):,} of the {len(keys):,} leading keys {'is' if len(odd) == 1 else 'are'} not UTF-8 text; if "
            f"that is more than a stray byte, name the input's encoding with {option('encoding')}, such as {example}"
        )


def remark_on_groups(reader: Reader, names: list[str]) -> None:
    """Say if no row had a group, or if the names of the groups seem to be in another encoding."""
    if names == [""]:
        column = option("by", reader.shared_options.by)
        reader.account.conclusions.append(f"{column}: no row has a group; check the column's name")
    remark_on_encoding(reader, set(names))
