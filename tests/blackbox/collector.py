"""An OTLP/HTTP JSON receiver that validates each request against the specification."""
import json
import re
import time

from harness import wait_until
from upstream import Upstream, build_response

PATH = "/v1/traces"
ACCEPTED = build_response(b"{}", "200 OK", "Content-Type: application/json")


def check_fields(message, required, optional=""):
    assert set(required.split()) <= set(message) <= set(f"{required} {optional}".split()), message


def parse_attributes(pairs):
    found = {}
    for pair in pairs:
        check_fields(pair, "key value")
        (kind, value), = pair["value"].items()
        assert pair["key"] not in found and isinstance(value, str), pair
        found[pair["key"]] = {"stringValue": str, "intValue": int}[kind](value)
    return found


def check_span(span, resource):
    check_fields(span, "traceId spanId name kind startTimeUnixNano endTimeUnixNano attributes",
                 "parentSpanId traceState status")
    for key, digits in [("traceId", 32), ("spanId", 16), ("parentSpanId", 16)]:
        assert key not in span or re.fullmatch(f"(?!0+$)[0-9a-f]{{{digits}}}", span[key]), span
    assert span["name"] and span["kind"] in range(1, 6), span
    assert span["startTimeUnixNano"].isdigit() and span["endTimeUnixNano"].isdigit(), span
    start, end = int(span["startTimeUnixNano"]), int(span["endTimeUnixNano"])
    assert time.time_ns() - 600e9 < start <= end < time.time_ns() + 1e9, span
    if "status" in span:
        check_fields(span["status"], "code", "message")
        assert span["status"]["code"] in (1, 2), span
    return {**span, "start": start, "end": end, "resource": resource,
            "attributes": parse_attributes(span["attributes"])}


def parse_spans(request):
    assert (request.method, request.headers["content-type"]) == ("POST", "application/json")
    assert "traceparent" not in request.headers
    body = json.loads(request.body.decode())
    check_fields(body, "resourceSpans")
    for group in body["resourceSpans"]:
        check_fields(group, "resource scopeSpans")
        for scoped in group["scopeSpans"]:
            check_fields(scoped, "scope spans")
            check_fields(scoped["scope"], "name version")
            for span in scoped["spans"]:
                yield check_span(span, parse_attributes(group["resource"]["attributes"]))


class Collector(Upstream):
    def __init__(self, **options):
        super().__init__(**options)
        self.script[PATH] = ACCEPTED

    @property
    def spans(self):
        return [span for request in self.get_requests(PATH) for span in parse_spans(request)]

    def wait_for_span(self, name):
        """Waits for the first span of that name."""
        return wait_until(lambda: [s for s in self.spans if s["name"] == name], name)[0]
