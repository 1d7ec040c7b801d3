"""Real text, and slow references that share no code with the toolkit."""

import importlib
import inspect
import math
import random
from collections import Counter
from functools import cache

from tests import oracle

START = 1_700_000_000
_MODULES = "argparse collections decimal difflib inspect logging os pathlib statistics tarfile threading zipfile"

_SENTENCES = """
颱風明天清晨登陸，氣象署提醒民眾提早準備飲水與乾糧
市政府宣布捷運新路線將在明年春天通車，沿線居民十分期待
這位著名作家的最新著作描寫漁村生活，出版以後很受歡迎
農民表示今年雨水充足，稻米的收成比去年增加兩成
博物館展出乾隆年間的瓷器，週末吸引許多家庭前來參觀
大學研究團隊發現新的珊瑚品種，論文已經刊登在國際期刊
夜市的攤販抱怨食材價格上漲，只好調整菜單
棒球隊在延長賽擊敗對手，球迷走上街頭慶祝
醫師建議長者每天散步半小時，並且減少鹽分攝取
電力公司進行線路維修，部分地區上午暫停供電
圖書館延長開放時間，方便學生準備考試
臺灣高山的茶葉品質優良，外銷日本與歐洲
銀行調高存款利率，不少客戶趕到櫃檯詢問
鐵路因為豪雨中斷，旅客改搭客運回家
導演帶著新電影參加影展，觀眾起立鼓掌
港口的貨櫃數量持續成長，航運業者計畫添購新船
臺灣的電腦零件工廠接到大量訂單，正在招募工程師
社區志工清理海灘，一個上午撿了三百公斤垃圾
"""
CHINESE = _SENTENCES.split()


@cache
def docstrings():
    """Paragraphs of the standard library's documentation."""
    found = set()
    for module in map(importlib.import_module, _MODULES.split()):
        members = [each for each in vars(module).values() if inspect.isclass(each) or inspect.isfunction(each)]
        methods = [each for member in members for each in vars(member).values() if inspect.isfunction(each)]
        for each in [module, *members, *methods]:
            found.update(" ".join(paragraph.split()) for paragraph in str(each.__doc__).split("\n\n"))
    texts = sorted(text for text in found if text.count(" ") >= 7 and text.isascii())
    random.Random(0).shuffle(texts)
    return texts


def chinese_texts(count, rng):
    return ["。".join(rng.sample(CHINESE, 2)) for _ in range(count)]


def numbered(texts, prefix="d", **fields):
    return [{"id": f"{prefix}{number}", "text": text, **fields} for number, text in enumerate(texts)]


def churn(index):
    """Stream inserts, updates and deletes in small batches. Returns the live documents."""
    rng, live = random.Random(1), {}
    texts = [*docstrings()[:500], *CHINESE, "", "?!"]
    for batch in range(12):
        events = []
        for _ in range(60):
            doc_id = f"d{rng.randrange(500)}"
            if rng.random() < 0.2:
                events.append({"id": doc_id, "op": "delete"})
                live.pop(doc_id, None)
            else:
                title, lang = rng.choice(["", "note", "old note"]), rng.choice(["red", "blue"])
                live[doc_id] = {"id": doc_id, "title": title, "text": rng.choice(texts), "lang": lang}
                live[doc_id]["at"] = START + 60 * batch
                events.append(live[doc_id])
        index.upsert(events)
    return live


def whole_text(document):
    return f"{document['title']}\n{document['text']}"


def reference_weights(scoring, corpus):
    """For a corpus of ASCII texts, a function from a text to its terms' TF × IDF."""
    counted = [Counter(oracle.index_terms(text)) for text in corpus]
    df, size = Counter(term for counts in counted for term in counts), len(corpus)
    average = sum(counts.total() for counts in counted) / size

    def weight(n, length, held):
        if scoring == "bm25":
            saturated = n / (n + 1.2 * (0.25 + 0.75 * length / average))
            return saturated * math.log(1 + (size - held + 0.5) / (held + 0.5))
        if scoring == "tfidf-smooth":
            return n / length * max(0, math.log10(size / (1 + held)))
        return (math.sqrt(n / length) if scoring == "tfidf-sqrt" else n / length) * math.log10(size / max(held, 1))

    def weights(text):
        counts = Counter(oracle.index_terms(text))
        return {term: weight(n, counts.total(), df[term]) for term, n in counts.items()}

    return weights


def terms(results):
    return [each.term for each in results]
