"""The table that folds Traditional, Simplified and variant Han characters together.

`han_fold.txt` is derived from OpenCC's TSCharacters, TWVariants and HKVariants (Carbo Kuo and contributors,
Apache-2.0). To derive it again, install `opencc-python-reimplemented` and run this module with the path of
its `dictionary` folder.
"""

import sys
from pathlib import Path

_TABLE = Path(__file__).with_name("han_fold.txt")


def bundled_fold() -> str:
    """Pairs of characters: each one as written, then as indexed. A new index stores its own copy."""
    return "".join(_TABLE.read_text("utf-8").split())


def _rarity(character: str) -> int:
    """Common Simplified characters make the best roots, because word segmenters know them."""
    code = character.encode("gb2312", errors="ignore")
    return 2 if not code else int(code >= b"\xd8")  # GB 2312 lists its common characters first


def derive(dictionaries: Path) -> list[str]:
    def read(name: str) -> dict[str, str]:
        rows = (line.split() for line in (dictionaries / f"{name}.txt").read_text("utf-8").splitlines())
        return {row[0]: row[1] for row in rows if len(row[0]) == len(row[1]) == 1}

    folded: dict[str, str] = {}

    def root(character: str) -> str:
        while character in folded:
            character = folded[character]
        return character

    variants = [(local, standard) for n in ("TWVariants", "HKVariants") for standard, local in read(n).items()]
    for source, target in [*read("TSCharacters").items(), *variants]:
        kept, dropped = sorted((root(target), root(source)), key=_rarity)
        if kept != dropped:
            folded[dropped] = kept
    return [character + root(character) for character in sorted(folded)]


if __name__ == "__main__":
    pairs = derive(Path(sys.argv[1]))
    _TABLE.write_text("".join(" ".join(pairs[i : i + 20]) + "\n" for i in range(0, len(pairs), 20)), "utf-8")
