"""Records written by Confluent's own serializers, against a small registry on loopback."""

import base64
import datetime
import decimal
import json
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.serialization import SerializationContext
from hypothesis import given, settings
from hypothesis import strategies as st

from consumers.formats import decoder
from indexer.errors import BadRecordError, UnavailableError, UsageError
from indexer.event import Event


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        entry = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        subject = self.path.split("/")[2]
        entry |= {"id": len(self.server.entries) + 1, "subject": subject, "version": 1}
        self.server.entries[f"/schemas/ids/{entry['id']}"] = entry
        self.server.entries[f"/subjects/{subject}/versions/1"] = entry
        self.reply(200, entry)

    def do_GET(self):
        self.server.logins.append(self.headers["Authorization"])
        entry = self.server.entries.get(self.path.partition("?")[0])
        if self.server.failure:
            self.reply(self.server.failure, {})
        else:
            self.reply(200 if entry else 404, entry or {"error_code": 40403, "message": "not found"})

    def reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


class MockRegistry(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.entries, self.logins, self.failure = {}, [], None
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.client = SchemaRegistryClient({"url": self.url})

    def write(self, schema, value, serializer=AvroSerializer):
        schema = schema if isinstance(schema, Schema) else json.dumps(schema)
        write = serializer(schema_registry_client=self.client, schema_str=schema)
        return write(value, SerializationContext(uuid.uuid4().hex, "value"))

    def decoder(self, format="json", login=""):
        return decoder(format, text_field="text", schema_registry=self.url.replace("//", f"//{login}"))

    def stop(self):
        self.shutdown()
        self.server_close()


@pytest.fixture
def registry():
    server = MockRegistry()
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield server
    server.stop()


def record(name, /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


POST, ROW = record("Post", id="long", text=["null", "string"]), {"id": 7, "text": "颱風"}


def test_avro_keys_and_values_need_one_request_a_schema(registry):
    key, value = registry.write(record("Key", id="long"), {"id": 7}), registry.write(POST, ROW)
    decode = registry.decoder()
    registry.logins.clear()
    assert decode(key, value) == decode(key, value) == Event(ROW, {"id": 7})
    assert decode(key, None) == Event(None, {"id": 7}, delete=True)
    assert len(registry.logins) == 2


def test_json_schema_and_avro_strings(registry):
    value = registry.write({"title": "Post", "type": "object"}, ROW, JSONSerializer)
    assert registry.decoder()(registry.write("string", "a"), value) == Event(ROW, "a")
    assert registry.decoder("text")(b"a", registry.write("string", "tea")).fields == {"text": "tea"}


def test_logical_types_become_json_values(registry):
    schema = record(
        "Types",
        at={"type": "long", "logicalType": "timestamp-millis"},
        price={"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2},
        uid={"type": "string", "logicalType": "uuid"},
        blob="bytes",
        ratio="double",
    )
    at, uid = datetime.datetime(2024, 3, 1, tzinfo=datetime.UTC), uuid.UUID(int=1)
    row = {"at": at, "price": decimal.Decimal("1.50"), "uid": uid, "blob": b"\xff", "ratio": float("nan")}
    expected = {"at": at.isoformat(), "price": "1.50", "uid": str(uid), "blob": "/w==", "ratio": None}
    assert registry.decoder()(None, registry.write(schema, row)).fields == expected


def test_a_debezium_envelope_whose_row_is_a_schema_reference(registry):
    registry.client.register_schema("post", Schema(json.dumps(POST), "AVRO"))
    envelope = record("Envelope", before=["null", "Post"], after=["null", "Post"], op="string")
    schema = Schema(json.dumps(envelope), "AVRO", [SchemaReference("Post", "post", 1)])
    value = registry.write(schema, {"before": None, "after": ROW, "op": "c"})
    assert registry.decoder("debezium")(None, value).fields == ROW


def test_a_recursive_record_cannot_overflow_the_stack(registry):
    value = registry.write(record("Node", next=["null", "Node"]), {"next": {"next": None}})
    assert registry.decoder()(None, value).fields == {"next": {"next": None}}
    with pytest.raises(BadRecordError, match="nested"):
        registry.decoder()(None, value[:5] + b"\x02" * 200_000 + b"\0")


def test_protobuf_and_unknown_schemas_are_bad_records(registry):
    registry.entries["/schemas/ids/1"] = {"schemaType": "PROTOBUF", "schema": "message A {}"}
    decode = registry.decoder()
    for schema_id, cause in [(1, "Protobuf"), (2, "has no /schemas/ids/2")] * 2:
        with pytest.raises(BadRecordError, match=cause):
            decode(None, schema_id.to_bytes(5) + b"\0")
    assert len(registry.logins) == 2


@pytest.mark.parametrize("status", [401, 404, 503, 200])
def test_a_failing_registry_is_an_outage_that_passes(registry, status):
    value, decode = registry.write(POST, ROW), registry.decoder(login="mei:s3%2Fcret@")
    registry.failure = status
    for pair in [(None, value), (value, b"{}")]:
        with pytest.raises(UnavailableError, match=str(status)) as caught:
            decode(*pair)
        assert "cret" not in str(caught.value)
    registry.failure = None
    assert decode(None, value).fields == ROW
    assert registry.logins[-1] == "Basic " + base64.b64encode(b"mei:s3/cret").decode()


def test_a_stopped_registry_is_an_outage(registry):
    value = registry.write(POST, ROW)
    registry.stop()
    with pytest.raises(UnavailableError, match="cannot be reached"):
        registry.decoder()(None, value)


@pytest.mark.parametrize("url", ["mei:secret@host", "http://mei:secret/x@host", "http://mei:1/secret@host"])
def test_a_malformed_url_is_refused_without_being_shown(url):
    with pytest.raises(UsageError) as caught:
        decoder("json", text_field="text", schema_registry=url)
    assert "secret" not in str(caught.value)


def test_the_missing_extra_is_named(registry, monkeypatch):
    monkeypatch.delitem(sys.modules, "consumers.formats.avro", raising=False)
    monkeypatch.setitem(sys.modules, "fastavro", None)
    with pytest.raises(UsageError, match=r"tfidf-indexer\[registry\]"):
        registry.decoder()


def test_arbitrary_bytes_in_a_frame(registry):
    header, decode = registry.write(POST, ROW)[:5], registry.decoder()

    @settings(derandomize=True, max_examples=300)
    @given(st.binary(max_size=12))
    def check(body):
        try:
            assert decode(header + body, header + body).fields.keys() == ROW.keys()
        except BadRecordError as error:
            assert "Avro schema" in str(error)

    check()
