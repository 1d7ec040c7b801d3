"""A throwaway certificate authority and a server certificate for loopback, made with openssl."""

from dataclasses import dataclass
from pathlib import Path

from deploy.servers.packages import run
from deploy.servers.process import HOST

# Python 3.13 verifies strictly, and then needs the key usage and both key identifiers.
_OPENSSL_CONFIG = f"""
[req]
distinguished_name = name
[name]
[authority]
basicConstraints = critical, CA:TRUE
keyUsage = critical, keyCertSign, cRLSign
subjectKeyIdentifier = hash
[server]
subjectAltName = IP:{HOST}, DNS:localhost
authorityKeyIdentifier = keyid
"""
_NEW_KEY = "-config openssl.cnf -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
_STEPS = (
    f"req -x509 {_NEW_KEY} -extensions authority -subj /CN=local-ca -days 30 -keyout ca.key -out ca.pem",
    f"req -new {_NEW_KEY} -subj /CN=localhost -keyout server.key -out server.csr",
    "x509 -req -sha256 -in server.csr -CA ca.pem -CAkey ca.key -set_serial 1 -days 30"
    " -extfile openssl.cnf -extensions server -out server.pem",
)


@dataclass(frozen=True)
class Certificates:
    ca_file: Path
    certificate_file: Path
    key_file: Path


def make_certificates(folder: Path) -> Certificates:
    (folder / "openssl.cnf").write_text(_OPENSSL_CONFIG)
    for step in _STEPS:
        run("openssl", *step.split(), cwd=folder)
    return Certificates(folder / "ca.pem", folder / "server.pem", folder / "server.key")
