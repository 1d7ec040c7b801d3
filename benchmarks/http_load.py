"""One load generator, wrk, for any HTTP server on this machine."""

import ipaddress
import json
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

Call = tuple[str, str, bytes | str | None]
"""A method, a percent-encoded path with its query string, and a JSON body or None."""

MAX_CONNECTIONS = 256
MAX_SECONDS = 600
_TIMEOUT_S = 10

# The requests come whole from a file, each after its length, so that no text has to be quoted for Lua.
_SCRIPT = """
local requests, turn = {}, 0

function init(arguments)
  local file = assert(io.open(arguments[1], "rb"))
  for size in function() return file:read("*l") end do requests[#requests + 1] = file:read(tonumber(size)) end
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function done(summary, latency)
  local e = summary.errors
  print(string.format("[%d, %d, %d, %d]", summary.requests, summary.duration, latency:percentile(99),
    e.connect + e.read + e.write + e.status + e.timeout))
end
"""


@dataclass(frozen=True, slots=True)
class Load:
    requests: int
    per_second: float
    p99_ms: float
    errors: int
    """Answers with a status of 400 or more, broken connections and timeouts."""


def run_load(base_url: str, calls: Sequence[Call], connections: int, seconds: int) -> Load:
    """Send the calls in turn, over and over. Each connection waits for its answer before it sends again."""
    address = urlsplit(base_url)
    if address.hostname != "localhost" and not ipaddress.ip_address(address.hostname or "").is_loopback:
        raise ValueError(f"{base_url} is not on this machine. Load is sent to loopback only.")
    if not (calls and 1 <= connections <= MAX_CONNECTIONS and 1 <= seconds <= MAX_SECONDS):
        raise ValueError(f"Give some calls, 1 to {MAX_CONNECTIONS} connections and 1 to {MAX_SECONDS} seconds.")
    if (wrk := shutil.which("wrk")) is None:
        raise RuntimeError("wrk is not installed. Run `apt-get install wrk` or `brew install wrk`.")
    with TemporaryDirectory() as folder:
        script, requests = Path(folder, "load.lua"), Path(folder, "requests")
        script.write_text(_SCRIPT)
        encoded = (_encode(address.netloc, *call) for call in calls)
        requests.write_bytes(b"".join(b"%d\n%b" % (len(each), each) for each in encoded))
        options = ["-t1", f"-c{connections}", f"-d{seconds}s", f"--timeout={_TIMEOUT_S}s", f"--script={script}"]
        command = [wrk, *options, base_url, "--", str(requests)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=seconds + 60, check=False)
    if done.returncode:
        raise RuntimeError(f"wrk failed: {(done.stderr or done.stdout).strip()}")
    answered, duration_us, p99_us, errors = json.loads(done.stdout.splitlines()[-1])
    return Load(answered, answered / duration_us * 1e6, p99_us / 1000, errors)


def _encode(host: str, method: str, path: str, body: bytes | str | None) -> bytes:
    data = body.encode() if isinstance(body, str) else body or b""
    described = f"Content-Type: application/json\r\nContent-Length: {len(data)}\r\n" if data else ""
    return f"{method} {path} HTTP/1.1\r\nHost: {host}\r\n{described}\r\n".encode("ascii") + data
