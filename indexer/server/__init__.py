"""The HTTP API and the web page.

with Server("redis://localhost:6379", Config(port=0)) as server:
    print(server.url)
    server.wait()
"""

from indexer.server.config import Config
from indexer.server.running import Server

__all__ = ["Config", "Server"]
