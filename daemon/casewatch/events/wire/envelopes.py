"""Takes an event out of its CloudEvents or Debezium envelope. The envelope's own fields get names with a `$`."""

import binascii
from collections.abc import Callable
from typing import Any

import orjson

Record = dict[str, Any]


class NotAnEventError(ValueError):
    """Its text is the reason."""


def _from_cloud_event(message: Record) -> Record:
    if "specversion" not in message:  # binary mode: the value is the data alone
        return message
    data = message.pop("data", None)
    if isinstance(encoded := message.pop("data_base64", None), str):
        try:
            data = orjson.loads(binascii.a2b_base64(encoded))
        except ValueError:
            raise NotAnEventError("the CloudEvent's data_base64 is not JSON") from None
    record = {"$" + name: value for name, value in message.items()}
    if message.get("id") is not None:  # an id is unique only within its source
        record["$id"] = f"{message.get('source')} {message['id']}"
    return record | data if isinstance(data, dict) else record


def _from_debezium(message: Record) -> Record:
    if "schema" in message and isinstance(message.get("payload"), dict):
        message = message["payload"]
    if "op" not in message or not message.keys() & {"after", "before", "source"}:  # already unwrapped by Connect
        return message
    after, source = message.get("after"), message.get("source")
    if not isinstance(after, dict):
        raise NotAnEventError("the Debezium change has no row after it, as with a delete")
    source = source if isinstance(source, dict) else {}
    time = source.get("ts_ms") or message.get("ts_ms")
    return {"$op": message["op"], "$table": source.get("table"), "$time": time} | after


UNWRAPPERS: dict[str, Callable[[Record], Record]] = {"cloudevents": _from_cloud_event, "debezium": _from_debezium}
