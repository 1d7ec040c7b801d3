"""`demo --serve`: the web page over an index with a past, a burst of news, a reject, and steady traffic."""

import math
import os
import signal
import sys
import threading
import webbrowser
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import count, cycle, islice

from consumers.commands import demo_texts
from consumers.commands.demo import throwaway
from consumers.commands.demo_texts import Document
from indexer.cli import Call, output
from indexer.index import Index

SETTINGS = {"tag_fields": ["lang", "topic"], "number_fields": ["length"], "time_field": "time"}
_PAST, _BURST = timedelta(hours=12), timedelta(minutes=10)
_TICK_S = 1.0
_LIVE_SHARE = 6
"""One docstring in so many comes and goes. The others stay in the past, for `trending` to compare with."""


def serve(call: Call, store: str) -> None:
    from indexer.server import Config, Server

    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the index is dropped then too
    with throwaway(store, **SETTINGS) as index:
        with output.progress("Filling the index"):
            live = fill(index, demo_texts.docstrings())
            index.warm()
        with Server(store, Config(port=call.args.port, index=index.name)) as server:
            try:
                _announce(call, server.url, index.name)
                for events in traffic(live):
                    index.upsert(events)
                    if server.stopping.wait(_TICK_S):
                        break
            except KeyboardInterrupt:
                output.note("Stopping, and dropping the demo's index.")


def _announce(call: Call, url: str, name: str) -> None:
    call.show({"url": url, "index": name}, lambda: output.line(f"The demo is at {url} until you press Ctrl-C."))
    sys.stdout.flush()
    # Without a display, Python would start a text browser in this terminal.
    has_display = sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if sys.stdout.isatty() and has_display and not call.args.no_browser:
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()


def fill(index: Index, docstrings: list[Document]) -> list[Document]:
    """Write the past, and return the documents that are kept for `traffic`."""
    cut = len(docstrings) // _LIVE_SHARE
    past = _spread([*demo_texts.chinese(), *docstrings[cut:]], _PAST)
    unfit = {"id": "unfit", "text": "This record's time cannot be read, so it is kept as a reject.", "time": "teatime"}
    index.upsert([*past, *_spread(demo_texts.typhoon_reports(40), _BURST), unfit], keep_rejects=True)
    return docstrings[:cut]


def traffic(live: list[Document]) -> Iterator[list[Document]]:
    """The events of each tick, without end. Ids recur, so the index stays small."""
    adding, deleting = cycle(live), cycle(live)
    reports = cycle(demo_texts.typhoon_reports(77))
    for tick in count():
        amount = round(4 + 3 * math.sin(tick / 8))
        arrivals = [*islice(adding, amount), *islice(reports, tick % 3 == 0)]
        now = datetime.now(UTC).isoformat()
        # A minute of growth, then half a minute in which more leave than arrive.
        departures = islice(deleting, 3 * amount if tick % 90 >= 60 else 0)
        yield [
            *({"id": each["id"], "op": "delete"} for each in departures),
            *(each | {"time": now} for each in arrivals),
        ]


def _spread(documents: list[Document], span: timedelta) -> list[Document]:
    """Evenly over the span that ends now, oldest first."""
    start, step = datetime.now(UTC) - span, span / len(documents)
    return [each | {"time": (start + i * step).isoformat(timespec="seconds")} for i, each in enumerate(documents)]
