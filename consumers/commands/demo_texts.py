"""The demo's documents: docstrings of this Python's standard library, and short Chinese texts written for it."""

import ast
import random
import sysconfig
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Document = dict[str, Any]

_DOCSTRINGS = 3_000
_SHORTEST_DOCSTRING = 60
_PACKAGES = ("json", "http", "urllib", "email", "logging", "asyncio", "concurrent", "collections", "unittest", "xml")

_CHINESE = {
    "天氣": (
        "颱風逐漸接近臺灣東部海面，氣象單位提醒沿海居民提早做好防颱準備，並避免前往海邊觀浪。",
        "颱風過後山區土石鬆軟，登山步道暫時封閉，等巡查確認安全之後才會重新開放。",
        "梅雨鋒面滯留，北部一連下了五天的雨，水庫的蓄水量終於回到八成。",
        "寒流南下，清晨的高山飄起細雪，農民連夜替茶樹和草莓蓋上防寒布。",
        "午後雷陣雨來得快去得也快，夏天出門記得帶一把傘。",
    ),
    "美食": (
        "高山烏龍茶生長在雲霧之間，茶湯金黃，入口回甘。泡烏龍茶要用滾水，第一泡不必太久。",
        "珍珠要用黑糖慢慢熬煮，黑糖越香，珍珠越好吃。把珍珠舀進奶茶，就是一杯黑糖風味的奶茶。",
        "牛肉麵的湯頭用牛骨熬上一整夜，紅燒濃郁，清燉爽口，各有各的擁護者。",
        "夜市裡的蚵仔煎、臭豆腐和鹽酥雞，是許多旅客認識臺灣的第一站。",
        "臺南人的早餐從一碗虱目魚粥開始，有時再配一根剛起鍋的油條。",
    ),
    "交通": (
        "臺中捷運站旁新開了一間貓咖啡，等車的乘客常隔著玻璃看貓睡午覺。",
        "從臺北搭高鐵到高雄，一個上午就能抵達；連假期間的車票最好提早預訂。",
        "阿里山的森林鐵路沿著山壁盤旋而上，窗外的樹林從闊葉一路變成針葉。",
        "騎自行車環島大約需要十天，東海岸的風景最美，逆風的路段也最累人。",
        "受颱風外圍環流影響，往返離島的渡輪停航一天，旅客可以免費改期。",
    ),
    "科技": (
        "半導體工廠需要大量的純水與穩定的電力，一片晶圓要經過上百道製程才會變成晶片。",
        "詞頻是一個詞在文件中出現的比例；逆向文件頻率則衡量這個詞在所有文件裡有多罕見。",
        "搜尋引擎把每個詞對應到含有它的文件，這種結構稱為倒排索引。",
        "用Kafka串接Redis之後，新文件一寫入就能搜尋，計數器也同時更新。",
        "太陽能板白天發的電先存進電池，到了傍晚的用電尖峰再送回電網。",
    ),
    "生活": (
        "圖書館把開放時間延長到晚上十點，考試前的自修室總是一位難求。",
        "元宵節的夜裡，孩子提著自己做的燈籠，跟著大人到廟口猜燈謎。",
        "棒球賽打到九局下半，一支再見全壘打讓滿場球迷都站了起來。",
        "黑面琵鷺每年秋天飛來河口過冬，賞鳥的人架起望遠鏡，安靜地等待。",
    ),
}
_PLACES = ("宜蘭", "花蓮", "臺東", "屏東", "基隆", "南投", "澎湖", "新竹", "嘉義", "苗栗", "雲林")
_REPORTS = (
    "颱風逼近，{}的漁船陸續回港避風。",
    "{}風雨增強，颱風警報持續發布。",
    "因為颱風，{}明天停班停課。",
    "颱風帶來豪雨，{}低窪地區開始積水。",
    "{}有路樹被颱風吹倒，部分住戶停電。",
    "志工在{}發放沙包，迎戰颱風。",
    "颱風夜，{}的收容所已經備妥熱食。",
)


def chinese() -> list[Document]:
    texts = [(topic, text) for topic, group in _CHINESE.items() for text in group]
    return [_document(f"zh-{number}", text, "zh", topic) for number, (topic, text) in enumerate(texts, 1)]


def typhoon_reports(count: int) -> list[Document]:
    """Made-up bulletins that all share one word."""
    texts = [_REPORTS[i % len(_REPORTS)].format(_PLACES[i % len(_PLACES)]) for i in range(count)]
    return [_document(f"report-{number}", text, "zh", "天氣") for number, text in enumerate(texts, 1)]


def docstrings() -> list[Document]:
    """In a mixed but repeatable order. The modules are parsed, never imported."""
    root = Path(sysconfig.get_path("stdlib"))
    paths = [path for package in _PACKAGES for path in sorted((root / package).rglob("*.py"))]
    paths = [path for path in paths if "test" not in path.parts[-2:]] + sorted(root.glob("[a-z]*.py"))
    found: dict[str, Document] = {}
    for path in paths:
        module = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(path.read_bytes())
        for name, text in _described(tree, module):
            found[name] = _document(name, text, "en", module.partition(".")[0])
        if len(found) >= _DOCSTRINGS:
            break
    documents = list(found.values())
    random.Random(0).shuffle(documents)
    return documents


def _described(node: ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef, name: str) -> Iterator[Any]:
    if len(text := ast.get_docstring(node) or "") >= _SHORTEST_DOCSTRING:
        yield name, text
    for child in node.body:
        if isinstance(child, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            yield from _described(child, f"{name}.{child.name}")


def _document(doc_id: str, text: str, lang: str, topic: str) -> Document:
    return {"id": doc_id, "text": text, "lang": lang, "topic": topic, "length": len(text)}


def worked_example() -> list[Document]:
    """100 documents. T1 is in 10 and T2 in 50; D1 and D2 have 200 words each."""
    counts = {"D1": (70, 30), "D2": (40, 60)} | {f"D{i}": (int(i <= 10), int(i <= 50)) for i in range(3, 101)}
    return [
        {"id": name, "text": "T1 " * first + "T2 " * second + "other " * (200 - first - second)}
        for name, (first, second) in counts.items()
    ]
