"""Schemathesis against the server's own description. FUZZ_EXAMPLES makes the run longer."""

import os
import subprocess
import sys
from pathlib import Path

from indexer import Index

CONFIG = """
[[operations]]
include-path-regex = "."
parameters = { "path.name" = "%s" }
"""
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_no_request_gives_a_5xx_or_an_answer_unlike_its_schema(serve, redis_url, tmp_path, monkeypatch):
    wait_for = Index.wait_for
    monkeypatch.setattr(Index, "wait_for", lambda index, records, _timeout_s: wait_for(index, records, 0))
    api = serve(redis_url)
    api.ok("PUT", "", json={"tag_fields": ["lang"], "number_fields": ["views"]})
    api.ok("POST", "documents", json=[{"id": i, "text": f"0 a{i} 颱風", "lang": "zh", "views": i} for i in range(20)])
    (tmp_path / "schemathesis.toml").write_text(CONFIG % api.index)
    examples = os.environ.get("FUZZ_EXAMPLES", "5")
    command = [str(Path(sys.executable).with_name("schemathesis")), "run", f"{api.url}/openapi.json", "--seed=1"]
    command += [f"--checks={CHECKS}", f"--max-examples={examples}", "--generation-database=none", "--no-color"]
    command += ["--phases=examples,fuzzing" + (",coverage" if "FUZZ_EXAMPLES" in os.environ else "")]
    # A drop would turn the rest into 404s, and test_http_api.py covers it.
    command += ["--exclude-operation-id=drop", "--suppress-health-check=all"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert 'route="search",status="200"' in api.get("/metrics").text
    assert api.ok("POST", "verify")["ok"]
