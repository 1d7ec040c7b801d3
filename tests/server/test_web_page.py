"""The page in headless Chromium."""

import json
import shutil

import pytest
from kafka import KafkaProducer
from playwright.sync_api import expect, sync_playwright

from consumers.kafka import Connection
from consumers.service import LagProbe
from deploy.servers import wait_until

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
MARKUP = '<script>window.ran = 1</script><img src=x onerror="window.ran = 1">'
DOCUMENTS = [
    {"id": "zh", "text": "𠮷😀㎏<b>颱風</b>警報", "lang": "zh"},
    {"id": "short", "text": "storm harbour", "lang": "en"},
    {"id": "long", "text": "a storm and another storm came over the quiet harbour", "lang": "en"},
    {"id": "fr", "text": "storm sur le port", "lang": "fr"},
]

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if (program := shutil.which("chromium")) is None:
        pytest.skip("Chromium is not on PATH. Run `apt-get install chromium`.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def page(browser):
    """A script error or a breach of the content security policy fails the test."""
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def filled(api, page):
    api.ok("PUT", "", json={"tag_fields": ["lang"]})
    api.ok("POST", "documents", json=DOCUMENTS)
    page.goto(api.url)
    expect(page.locator("#hits li")).to_have_count(4)
    return api


def hits(page):
    return page.locator("#hits .link")


def test_a_document_produced_to_kafka_appears(page, serve, launch, redis_url, kafka, make_topic, index_name):
    topic, api = make_topic(), serve(redis_url, lag=LagProbe(Connection(kafka.address)))
    launch("consume", "--redis", redis_url, "--index", index_name, "--kafka", kafka.address, "--topic", topic)
    wait_until(lambda: api.get("").ok, "the consumer to create the index")
    page.goto(f"{api.url}/#q=typhoon")
    expect(page.locator("#summary")).to_have_text("0 of 0 documents.")
    producer = KafkaProducer(bootstrap_servers=kafka.address)
    producer.send(topic, json.dumps({"id": "k1", "text": "Typhoon warning"}).encode())
    producer.send(topic, b"{broken")
    producer.close()
    expect(hits(page)).to_have_text(["k1"])
    expect(page.locator("#documents b")).to_have_text("1")
    expect(page.locator("#lag b")).to_have_text("0")
    expect(page.locator("#rejects code")).to_have_text("{broken")


def test_chinese_is_searched_only_once_composed_and_highlighted_as_written(page, filled):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.focus("#query")
    session = page.context.new_cdp_session(page)
    session.send("Input.imeSetComposition", {"text": "ㄊㄞˊ", "selectionStart": 3, "selectionEnd": 3})
    page.wait_for_timeout(200)
    session.send("Input.insertText", {"text": "台风"})
    expect(page.locator("#hits mark")).to_have_text(["颱風"])
    expect(page.locator("#hits .term")).to_have_text(["台风"])
    page.fill("#query", "颱風")
    expect(page.locator("#hits .term")).to_have_text(["颱風"])
    expect(page.locator(".snippet")).to_have_text(DOCUMENTS[0]["text"])
    assert not [url for url in asked if "%E3%84%8A" in url]


def test_markup_stays_text(page, filled):
    document = {"id": MARKUP, "text": MARKUP, "lang": MARKUP, MARKUP: MARKUP}
    filled.post("documents", json=[document, {**document, "id": ".."}, MARKUP])
    page.fill("#query", MARKUP)
    expect(hits(page)).to_have_text(["..", MARKUP])
    expect(page.locator("#rejects code")).to_contain_text("<script>")
    expect(page.locator("#filters")).to_contain_text(MARKUP)
    hits(page).first.click()
    expect(page.locator("#detail dd").first).to_have_text("..")
    page.locator("#detail .rows .link").first.click()
    expect(page.locator("#detail-title")).to_have_text(MARKUP)
    page.click("#close")
    page.fill("#filter", "<script>")
    page.press("#filter", "Enter")
    expect(page.locator("#summary")).to_contain_text("'<script>'")
    page.reload()
    expect(page.locator("#query")).to_have_value(MARKUP)
    assert page.locator("body script, main img, dialog img").count() == 0
    assert page.evaluate("() => window.ran") is None


def test_everything_works_by_keyboard(page, filled):
    page.focus("#live")
    page.keyboard.press("/")
    page.keyboard.type("stor")
    expect(page.locator("#summary")).to_contain_text("Showing “storm”")
    page.keyboard.type("m")
    expect(page.locator("#summary")).to_have_text("3 of 4 documents.")
    expect(hits(page)).to_have_text(["short", "fr", "long"])
    widths = [bar.bounding_box()["width"] for bar in page.locator("#hits .bar i").all()]
    assert widths[1] / widths[0] == pytest.approx(0.5, abs=0.01)  # TF is 1/4 against 1/2

    page.keyboard.press("Tab")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("[value=bm25]")).to_be_checked()
    expect(hits(page)).to_have_text(filled.ids("storm", scoring="bm25"))
    page.keyboard.press("Tab")
    page.keyboard.type("lang=en\n")
    expect(hits(page)).to_have_count(2)

    page.focus("#query")
    page.keyboard.press("ArrowDown")
    filled.ok("POST", "documents", json=[{"id": "new", "text": "storm storm", "lang": "en"}])
    expect(hits(page)).to_have_count(3)
    page.keyboard.press("Enter")
    expect(page.locator("#detail-title")).to_have_text("short")
    expect(page.locator("#detail .term")).to_have_text(["harbour", "storm"])
    page.keyboard.press("Escape")
    expect(page.locator(":focus")).to_have_text("short")


def test_it_fits_a_phone_and_loads_nothing_from_elsewhere(page, filled):
    filled.post("documents", json=[{"id": "i" * 300, "text": "storm " + "w" * 300, "lang": "l" * 300}, "r" * 300])
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"{filled.url}/?again#q=storm")
    expect(hits(page)).to_have_count(4)
    expect(page.locator("#rejects li")).to_have_count(1)
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 360
    assert asked and all(url.startswith(filled.url) for url in asked)


def test_it_asks_for_a_token_and_switches_index(page, serve):
    api = serve(token="writer", read_token="reader")
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(api.url)
    page.fill("#token", "mistaken")
    page.press("#token", "Enter")
    expect(page.locator("#login-hint")).to_contain_text("refused")
    page.fill("#token", "reader")
    page.press("#token", "Enter")
    expect(page.locator("#notice")).to_contain_text("no index yet")
    api.ok("POST", "documents", json=DOCUMENTS[:1])
    expect(hits(page)).to_have_text(["zh"])
    api.ok("POST", "/v1/indexes/other/documents", json=DOCUMENTS[1:2])
    page.select_option("#index", "other")
    expect(hits(page)).to_have_text(["short"])
    assert not [url for url in [*asked, page.url] if "reader" in url]
