"""A small Schema Registry over HTTP, and events as Avro and Protobuf with schemas that it holds."""

import base64
import io
import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import fastavro
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory, text_format

_AVRO_TYPES = {str: "string", int: "long", float: "double", bool: "boolean"}
_PROTOBUF_TYPES = {str: "STRING", int: "INT64", float: "DOUBLE", bool: "BOOL"}


class StubRegistry:
    """Answers for the context that a request's subject names, and gives Protobuf as text unless asked not to."""

    def __init__(self):
        self.schemas = []  # (context, id, GUID, subject, body)
        self.is_up = True
        registry = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                status, body = registry._answer(urlsplit(self.path))
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def register(self, schema, kind="AVRO", subject="events-value", references=(), by_guid=False):
        """The frame that names it. `references` pair a name with a subject."""
        context, guid = _context(subject), uuid.uuid4()
        number = 1 + sum(entry[0] == context for entry in self.schemas)
        if kind == "PROTOBUF":
            schema = base64.b64encode(schema.SerializeToString()).decode()
        body = {"schema": schema if kind == "PROTOBUF" else json.dumps(schema), "schemaType": kind}
        body["references"] = [{"name": name, "subject": to, "version": 1} for name, to in references]
        self.schemas.append((context, number, str(guid), subject, body))
        return b"\1" + guid.bytes if by_guid else b"\0" + number.to_bytes(4)

    def avro(self, example, **options):
        """A function from a flat event, with some of the example's fields, to a framed message."""
        fields = [
            {"name": name, "type": ["null", _AVRO_TYPES[type(value)]], "default": None}
            for name, value in example.items()
        ]
        schema = {"type": "record", "name": "Event", "fields": fields}
        frame, encode = self.register(schema, **options), avro_encoder(schema)
        return lambda event: frame + encode(event)

    def protobuf(self, example, **options):
        """The same for Protobuf."""
        fields = [
            f'field {{ name: "{name}" number: {number} type: TYPE_{_PROTOBUF_TYPES[type(value)]} }}'
            for number, (name, value) in enumerate(example.items(), 1)
        ]
        file = proto_file(f'message_type {{ name: "Event" {" ".join(fields)} }}')
        frame, encode = self.register(file, "PROTOBUF", **options) + b"\0", protobuf_encoder("Event", file)
        return lambda event: frame + encode(event)

    def _answer(self, url):
        if not self.is_up:
            return 503, {"error_code": 50301, "message": "down"}
        query, path = parse_qs(url.query), list(map(unquote, url.path.split("/")[1:]))
        asked = _context(query.get("subject", [""])[0])
        for context, number, guid, subject, body in self.schemas:
            by_id = ["schemas", "ids", str(number)]
            if context == asked and path == [*by_id, "subjects"]:
                return 200, [subject]
            if (context == asked and path == by_id) or path in (
                ["schemas", "guids", guid],
                ["subjects", subject, "versions", "1"],
            ):
                if body["schemaType"] == "PROTOBUF" and query.get("format") != ["serialized"]:
                    body = body | {"schema": 'syntax = "proto3";'}
                return 200, body | {"id": number, "guid": guid, "subject": subject, "version": 1}
        return 404, {"error_code": 40403, "message": "Schema not found"}


def _context(subject):
    return subject[: subject.rfind(":") + 1]


def avro_encoder(schema):
    parsed = fastavro.parse_schema(schema)

    def encode(record):
        buffer = io.BytesIO()
        fastavro.schemaless_writer(buffer, parsed, record)
        return buffer.getvalue()

    return encode


def proto_file(text):
    """From a FileDescriptorProto in text format. It is proto2 unless the text says otherwise."""
    return text_format.Merge(text, descriptor_pb2.FileDescriptorProto(name="event.proto"))


def protobuf_encoder(name, *files):
    """A function from a message in its JSON form to its bytes."""
    import confluent_kafka.schema_registry.common.protobuf  # noqa: F401 (it fills the default pool)

    pool = descriptor_pool.DescriptorPool()
    for other in {other for file in files for other in file.dependency} - {file.name for file in files}:
        pool.AddSerializedFile(descriptor_pool.Default().FindFileByName(other).serialized_pb)
    for file in files:
        pool.Add(file)
    kind = message_factory.GetMessageClass(pool.FindMessageTypeByName(name))
    return lambda fields: json_format.ParseDict(fields, kind()).SerializeToString()
