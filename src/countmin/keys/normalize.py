"""The one spelling of a key that people type in many ways."""

import re
import unicodedata

VERSION = 2  # of `normalize`, and of what a word is. A sketch is asked by the version that it was counted with.

# Unicode's Default_Ignorable_Code_Point: what a font shows nothing for.
_IGNORABLE = (
    "[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f"
    "\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
_EMOJI = "[\u2194\u2195\u2600-\u27bf\u2b1b\U0001f300-\U0001faff]"
_JOINER = f"(?<={_EMOJI})\ufe0f?(\u200d)(?={_EMOJI})"
_FLAG_OF_A_REGION = "(?<=\U0001f3f4)([\U000e0020-\U000e007e]{1,7}\U000e007f)"
_INVISIBLE = {  # what a group holds stays
    1: "()()[\xad\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufeff]",
    2: f"{_JOINER}|{_FLAG_OF_A_REGION}|{_IGNORABLE}",
}
IN_EMOJI = "[\u200d\U000e0020-\U000e007f]"  # the invisible characters that stay where they join an emoji
# Controls but for spaces, the format characters of annotations and hieroglyphs, and the blank of Braille.
_UNPRINTED = "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u2800\ufff9-\ufffb\U00013430-\U0001343f]"
# The combining diacritics, and the vowel points of Hebrew and Arabic. Other scripts' marks make other letters.
ACCENTS = (
    "[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f"
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u064b-\u065f\u0670]"
)


def normalize(text: str, version: int = VERSION) -> str:
    r"""NFKC, case folding, trimmed and single spaces, and no invisible characters. A second call changes nothing.

    >>> normalize("  ｉＰｈｏｎｅ\u200b　15 "), normalize("Straße"), normalize("İzmir"), normalize("❤\ufe0f")
    ('iphone 15', 'strasse', 'izmir', '❤')
    """
    if text.isascii():
        return " ".join(text.lower().split())
    text = unicodedata.normalize("NFKC", re.sub(_INVISIBLE[version], r"\1\2", text)).casefold()
    if version > 1 and "\u0307" in text:
        text = re.sub("(?<=i)\u0307+", "", text)  # folding gives İ a second dot
    # Folding can leave a letter and its accent apart, so they are composed again.
    return " ".join(unicodedata.normalize("NFKC", text).split())


def plain(text: str) -> str:
    r"""Normalized, and also without accents, control characters and what joins emoji.

    >>> plain("Crème BRÛLÉE"), plain("sp\ufe0fam"), plain("が")
    ('creme brulee', 'spam', 'が')
    """
    if text.isascii() and text.isprintable():
        return normalize(text)
    letters = re.sub(ACCENTS, "", unicodedata.normalize("NFD", normalize(re.sub(IN_EMOJI, "", text))))
    return " ".join(re.sub(_UNPRINTED, "", unicodedata.normalize("NFC", letters)).split())


def loose(name: str) -> str:
    """A column's name without the case and spacing in which files differ."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())
