"""Cutting runs of Han characters into words. Importing this loads rjieba's dictionary, which is never changed."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby

import rjieba

# These fold into another character, yet Simplified text has them too: 著名 and 乾隆, beside 看着 and 干净.
_TWO_READINGS = re.compile("[著乾瞭徵夥幺藉吒菸]")
# Characters that are words of grammar, and so hardly ever the first or last of a name. Folded, as all input is.
_GRAMMAR = frozenset(
    "的了是在和与及或也都就而之于把被对从向为有将说这那其此该他她它我你们个不没很更最又再还已"
    "并但则却即因由以让使至到会能要来去着过等后前时年月日吗呢吧啊用"
)
# Those of them that the segmenter's guesses swallow wrongly, and that no name has inside.
_PARTICLES = re.compile("([的了是在与及或而并则将为于被])")
# What foreign names are spelled with. A run of these is one name however long it is.
_PHONETIC = frozenset(
    "阿埃艾爱安昂奥巴拜班邦保鲍贝本比彼毕宾波伯博布查察茨达戴丹道德登迪蒂丁杜多顿厄恩尔法凡菲费芬佛夫弗福"
    "盖甘冈戈哥格根古圭哈海汉豪赫亨胡华霍基吉加贾杰捷金卡凯坎康考柯科克肯库夸奎昆拉莱兰朗劳勒雷里利莉丽连"
    "列林琳卢鲁伦罗洛马玛迈麦曼梅门蒙米密敏摩莫默姆穆纳娜奈南内尼妮涅宁纽努诺欧帕潘庞佩彭皮珀普齐奇契恰乔"
    "切琼丘瑞萨塞赛桑瑟森沙莎舍什施史舒斯丝松苏索塔泰坦汤特提廷图托陀瓦万威韦维温沃乌伍西希锡夏肖谢辛休雅"
    "亚扬耶叶伊因尤约泽扎詹兹祖佐"
)
_LONGEST_NAME = 4
FEWEST_FOR_EVIDENCE = 3
AGREEMENT = 0.8
"""Characters belong together if at least this share of their places, and FEWEST_FOR_EVIDENCE, have them all."""


def readable(folded: str, written: str) -> str:
    """The folded text, with a character unfolded wherever that makes a word of the segmenter's dictionary."""
    if not _TWO_READINGS.search(written):
        return folded
    characters = list(folded)
    for match in _TWO_READINGS.finditer(written):
        at = match.start()
        spans = [(at - before, at + 1 + after) for before in range(min(at, 2) + 1) for after in range(3)]
        options = [(folded[start:at], folded[at + 1 : end]) for start, end in spans]
        as_written, as_folded = (
            max([len(left + right) for left, right in options if rjieba.has_word(left + each + right)], default=0)
            for each in (match[0], folded[at])
        )
        if as_written and as_written >= as_folded:
            characters[at] = match[0]
    return "".join(characters)


def is_known(piece: str) -> bool:
    return len(piece) > 1 and bool(rjieba.has_word(piece))


def is_word(piece: str, alone: bool) -> bool:
    """A lone character is mostly grammar or part of a name, so it must be a noun or stand `alone`."""
    return len(piece) > 1 or _is_noun(piece) or (alone and piece not in _GRAMMAR)


def cut(run: str) -> list[str]:
    """The segmenter's words, and its guesses with their two usual faults mended: 台積|電 and 由台|積電."""
    pieces: list[str] = []
    guess = ""
    for piece in rjieba.cut(run):
        is_guess = len(piece) > 1 and not rjieba.has_word(piece)
        if guess and len(piece) == 1 and _is_noun(piece):
            pieces[-1] += piece
        elif is_guess and len(guess) == len(piece) == 2 and guess[0] in _GRAMMAR and guess[1] not in _GRAMMAR:
            pieces[-1:] = guess[0], *filter(None, _PARTICLES.split(guess[1] + piece))
        elif is_guess:
            pieces += filter(None, _PARTICLES.split(piece))
        else:
            pieces.append(piece)
        guess = pieces[-1] if is_guess and len(pieces[-1]) > 1 else ""
    return pieces


def cut_known(run: str) -> list[str]:
    """Words of the dictionary, and every other character by itself."""
    return list(rjieba.cut(run, False))


def cut_repeated(run: str) -> list[str]:
    """Cut a run that documents repeat as a whole. That is evidence: its leftover characters belong together."""
    before, core, after = _without_grammar(cut_known(run))
    if sum(map(len, core)) <= _LONGEST_NAME and all(len(piece) > 1 for piece in core):
        return [*before, *core, *after]
    if sum(map(len, core)) <= _LONGEST_NAME and not _has_two_parts(core):
        return [*before, *_as_name(core), *after]
    pieces = []
    for loose, group in groupby(core, _is_loose):
        left, middle, right = _without_grammar(list(group))
        if loose and len(middle) == 1:  # too little to tell grammar from half a name, as in 蔚來
            pieces += cut("".join([*left, *middle, *right]))
        else:
            pieces += [*left, *(_as_name(middle) if loose else middle), *right]
    return [*before, *pieces, *after]


def cut_by_support(stretch: str, support: Sequence[int]) -> list[str]:
    """Cut characters that hold no known word, given how often each pair of neighbours has been seen.

    The pairs of a name are seen equally often, and far more often than those across its ends.
    """
    pieces, done = [], 0
    for start in range(len(stretch) - 2):
        for end in range(min(start + _LONGEST_NAME, len(stretch)), start + 2, -1) if start >= done else ():
            least = min(inner := support[start : end - 1])
            if least < FEWEST_FOR_EVIDENCE or least < AGREEMENT * max(inner):
                continue
            ends = [(start - 1, start - 1), (end - 1, end)]
            across = [support[pair] for pair, at in ends if 0 <= at < len(stretch) and stretch[at] not in _GRAMMAR]
            if 2 * max(across, default=0) < least and _GRAMMAR.isdisjoint((stretch[start], stretch[end - 1])):
                pieces += [*cut(stretch[done:start]), stretch[start:end]]
                done = end
                break
    return [*pieces, *cut(stretch[done:])]


def ends_a_word(piece: str) -> bool:
    """Whether a piece of `cut_known` is surely no first part of a name."""
    return len(piece) > 1 or piece in _GRAMMAR


def _has_two_parts(core: list[str]) -> bool:
    """Whether four characters are a common word beside two others, as 輝達股價 is."""
    return len(core) == 3 and not (_is_loose(core[0]) and _is_loose(core[-1]))


def _as_name(pieces: list[str]) -> list[str]:
    text = "".join(pieces)
    fits = len(text) <= _LONGEST_NAME or sum(each in _PHONETIC for each in text) >= AGREEMENT * len(text)
    return [text] if text and fits and "的" not in pieces else cut(text)


def _without_grammar(pieces: list[str]) -> tuple[list[str], list[str], list[str]]:
    content = [place for place, piece in enumerate(pieces) if piece not in _GRAMMAR]
    start, end = (content[0], content[-1] + 1) if content else (0, 0)
    return pieces[:start], pieces[start:end], pieces[end:]


def _is_loose(piece: str) -> bool:
    """A character by itself, or what may be a part of someone's name."""
    return len(piece) == 1 or _tag(piece).startswith("nr")


def _is_noun(character: str) -> bool:
    return character not in _GRAMMAR and _tag(character).startswith(("n", "zg"))


@lru_cache(maxsize=20_000)
def _tag(piece: str) -> str:
    return str(rjieba.tag(piece, False)[0][1])
