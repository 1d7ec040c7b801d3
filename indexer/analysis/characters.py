"""Normalization, and the table that tells the tokenizer what each character is."""

import re
import unicodedata

import numpy as np

UNKNOWN, SEPARATOR, LETTER, DIGIT, UNSPACED = range(5)
CLASS_SHIFT = 24

# Han, kana, Hangul, Thai, Lao, Khmer and Myanmar: scripts that are indexed by character.
_UNSPACED_SCRIPT = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1100-\u11ff\u1780-\u17ff\u3005-\u3007\u3021-\u3029\u3031-\u3035\u303b"
    "\u3040-\u30ff\u3130-\u318f\u31f0-\u31ff\u3400-\u4dbf\u4e00-\u9fff\ua960-\ua97f\ua9e0-\ua9ff\uaa60-\uaa7f"
    "\uac00-\ud7ff\uf900-\ufaff\U0001aff0-\U0001b16f\U00020000-\U0003ffff]"
)
# Soft hyphens, variation selectors and Arabic vowel marks.
_DROPPED = re.compile("[\u00ad\u180b-\u180d\u180f\ufe00-\ufe0f\U000e0100-\U000e01ef\u064b-\u065f\u0670]")
# Anything but ASCII, the common ideographs, and Chinese punctuation that separates terms in either form.
_NEEDS_NORMALIZING = re.compile("[^\0-\x7f\u4e00-\u9fff，。、：；！？（）「」『』《》〈〉【】“”—…·]")
_BLOCK = 128


def is_normal_enough(text: str) -> bool:
    """Whether the tokenizer would find the same terms without `normalize`, which is slow on Chinese."""
    return _NEEDS_NORMALIZING.search(text) is None


def normalize(text: str) -> str:
    return _DROPPED.sub("", unicodedata.normalize("NFKC", text).casefold()).replace("’", "'")


def character_class(character: str) -> int:
    category = unicodedata.category(character)
    # Ideographs newer than this Python's Unicode tables are unassigned (Cn) to it, yet still ideographs.
    if (category[0] in "LMN" or category == "Cn") and _UNSPACED_SCRIPT.match(character):
        return UNSPACED
    if category == "Nd":
        return DIGIT
    return LETTER if category[0] in "LMN" else SEPARATOR


def is_unspaced(term: str) -> bool:
    """Whether a term is a unigram or bigram of a script that is written without spaces."""
    return character_class(term[0]) == UNSPACED


class CharacterTable:
    """For each code point, its class and the code point it is indexed as.

    Classifying all of Unicode would cost every process 0.3 s, so blocks are filled when first met.
    """

    def __init__(self, han_fold: str) -> None:
        self.fold = dict(zip(map(ord, han_fold[::2]), map(ord, han_fold[1::2]), strict=True))
        self.entries = np.zeros(0x110000, np.uint32)
        self._fill(0)

    def learn(self, text: bytes) -> None:
        beyond_ascii = text.translate(None, bytes(range(128))).decode(errors="ignore")
        points = np.frombuffer(beyond_ascii.encode("utf-32-le"), np.uint32)
        for block in np.unique(points[self.entries[points] == UNKNOWN] // _BLOCK).tolist():
            self._fill(block)

    def _fill(self, block: int) -> None:
        span = range(block * _BLOCK, (block + 1) * _BLOCK)
        self.entries[span.start : span.stop] = [self._entry(point) for point in span]

    def _entry(self, point: int) -> int:
        indexed_as = ord(chr(point).lower()) if point < 128 else self.fold.get(point, point)
        return character_class(chr(point)) << CLASS_SHIFT | indexed_as
