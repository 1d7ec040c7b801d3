"""Who may call: the Host and Origin checks that keep other sites' pages out, and the tokens."""

import hmac
import ipaddress
from enum import IntEnum
from functools import lru_cache

from indexer.server.config import Config, is_loopback
from indexer.server.replies import HttpError


class Access(IntEnum):
    PUBLIC = 0
    READ = 1
    WRITE = 2


class Guard:
    def __init__(self, config: Config) -> None:
        tokens = ((config.token, Access.WRITE), (config.read_token, Access.READ))
        self._tokens = [(token.encode(), access) for token, access in tokens if token]
        self._names = {name.lower() for name in config.allowed_hosts}
        # Off loopback we cannot know our names, and a token is required, which another site's page lacks.
        self._any_host = not is_loopback(config.host) and not self._names
        self._is_our_host = lru_cache(64)(self._judge_host)

    def check(self, headers: dict[bytes, bytes], needed: Access) -> None:
        host = headers.get(b"host", b"")
        if not self._is_our_host(host):
            message = f"This server does not answer to the name {_name(host)[:100]!r}. Add it with --allow-host."
            raise HttpError(403, "wrong_host", message)
        if needed is Access.PUBLIC:
            return
        if b"origin" in headers or b"sec-fetch-site" in headers:
            self._check_site(headers, host)
        if self._tokens:
            self._check_token(headers.get(b"authorization", b""), needed)

    def _judge_host(self, host: bytes) -> bool:
        """DNS rebinding needs a name that someone else controls, so an address is always safe."""
        name = _name(host)
        if self._any_host or name in self._names or name in ("localhost", ""):
            return True
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return False
        return True

    def _check_site(self, headers: dict[bytes, bytes], host: bytes) -> None:
        site, origin = headers.get(b"sec-fetch-site"), headers.get(b"origin")
        ours = site in (None, b"same-origin", b"none")
        if ours and origin is not None:
            # A proxy may rewrite Host, and then only the browser's word or --allow-host can vouch for the origin.
            authority = origin.partition(b"://")[2].lower()
            ours = bool(authority) and (
                authority == host.lower() or site == b"same-origin" or authority.decode("latin-1") in self._names
            )
        if not ours:
            raise HttpError(403, "cross_site", "Pages of other sites may not call this API. Call it from a server.")

    def _check_token(self, authorization: bytes, needed: Access) -> None:
        scheme, _, given = authorization.partition(b" ")
        granted = [access for token, access in self._tokens if hmac.compare_digest(token, given.strip())]
        if not granted or scheme.lower() != b"bearer":
            problem = "The token is wrong." if given else "This server needs a token."
            raise HttpError(401, "unauthorized", f"{problem} Send the header `Authorization: Bearer TOKEN`.")
        if granted[0] < needed:
            raise HttpError(403, "read_only", "This token can only read. Writing needs the server's INDEXER_TOKEN.")


def _name(host: bytes) -> str:
    text = host.decode("latin-1").lower()
    return text[1:].partition("]")[0] if text.startswith("[") else text.partition(":")[0]
