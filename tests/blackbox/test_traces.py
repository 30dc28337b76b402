"""Trace context in and out, spans, sampling, and collectors that fail."""
import http.client
import signal
import unittest
from contextlib import closing

from collector import ACCEPTED, PATH, Collector
from harness import TIMEOUT_SECONDS, App, wait_until
from upstream import Upstream, build_response, hang

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
SAMPLED = f"00-{TRACE}-{PARENT}-01"
NEVER = "10m"


class Traced(unittest.TestCase):
    def start(self, settings=None, **collector):
        self.web = self.enterContext(closing(Upstream()))
        self.collector = self.enterContext(closing(Collector(**collector)))
        self.app = App("tests/traced", {
            "upstream.web.url": self.web.url(), "trace.url": self.collector.url(),
            "trace.batch_ms": 1, "fetch.allowed_addresses": "127.0.0.1", **(settings or {})})
        self.addCleanup(self.app.kill)

    def get_propagated_context(self, *headers):
        """The fields of the traceparent, and the tracestate, that an upstream gets."""
        lines = "".join(f"{header}\r\n" for header in headers)
        with self.app.connect() as client:
            client.sendall(f"GET /relay/x HTTP/1.1\r\nHost: a\r\n{lines}\r\n".encode())
            self.assertIn(b" 200 ", client.recv(4096))
        sent = self.web.requests[-1].headers
        self.assertRegex(sent["traceparent"], "^00-[0-9a-f]{32}-[0-9a-f]{16}-0[0-3]$")
        return *sent["traceparent"].split("-")[1:], sent.get("tracestate")

    def get_many(self, path, count):
        client = http.client.HTTPConnection(self.app.host, self.app.port, timeout=TIMEOUT_SECONDS)
        self.addCleanup(client.close)
        for _ in range(count):
            client.request("GET", path)
            response = client.getresponse()
            response.read()
            self.assertLess(response.status, 500)

    def count_dropped_spans(self):
        return sum(line["count"] for line in self.app.get_logs("spans were dropped"))


class Context(Traced):
    def test_a_valid_parent_is_joined(self):
        self.start()
        for header, flags in [(SAMPLED, "01"), (SAMPLED[:-2] + "00", "00"),
                              (SAMPLED[:-2] + "ff", "03"), (f"cc{SAMPLED[2:]}", "01"),
                              (f"cc{SAMPLED[2:-2]}ff-what-follows", "01"), (f"\t{SAMPLED} ", "01")]:
            trace, parent, sent, _ = self.get_propagated_context(f"TraceParent: {header}")
            self.assertEqual((trace, sent), (TRACE, flags), header)
            self.assertNotEqual(parent, PARENT)
        self.app.stop()

    def test_a_bad_parent_begins_a_new_trace_with_no_state(self):
        self.start()
        bad = ["", "00", SAMPLED.upper(), SAMPLED + "-", SAMPLED + "-more", SAMPLED + "0",
               SAMPLED[:-1], SAMPLED[:-3], f"ff{SAMPLED[2:]}", f"0g{SAMPLED[2:]}", SAMPLED[1:],
               f"cc{SAMPLED[2:]}.more", f"00-{'0' * 32}-{PARENT}-01", f"00-{TRACE}-{'0' * 16}-01",
               f"00-{TRACE}0-{PARENT}-01", f"00-{TRACE}-{PARENT[1:]}-01", f"{SAMPLED},{SAMPLED}",
               f"{SAMPLED}\r\ntraceparent: {SAMPLED}"]
        sent = [self.get_propagated_context(f"traceparent: {header}", "tracestate: a=1")
                for header in bad]
        self.assertEqual(len({trace for trace, *_ in sent} - {TRACE, "0" * 32}), len(bad))
        self.assertEqual({state for *_, state in sent}, {None})
        self.app.stop()

    def test_state_is_checked_joined_and_bounded(self):
        self.start()
        many = [f"k{n}=1" for n in range(33)]
        wide = [f"k{n}={'v' * 97}" for n in range(6)]
        for given, expected in [
                (["a=1 ,\t,b@c= x\"\\", "", "0_-*/=2"], "a=1,b@c= x\"\\,0_-*/=2"),
                (["a=1,b=2,a=3"], "a=1,b=2"), ([""], None), (many[:32], ",".join(many[:32])),
                (many, None), (["a=1,B=2"], None), (["a=1,b"], None), (["a="], None),
                (["a=b=c"], None), (["@a=1"], None), (["a=é"], None), (["a=1\t2"], None),
                (["k" * 257 + "=1"], None), (["k=" + "v" * 257], None),
                (wide, ",".join(wide[:5])), (["big=" + "v" * 200, *wide[:4]], ",".join(wide[:4]))]:
            trace, _, _, state = self.get_propagated_context(
                f"traceparent: {SAMPLED}", *(f"tracestate: {each}" for each in given))
            self.assertEqual((trace, state), (TRACE, expected), given)
        self.app.stop()
        self.assertEqual(self.collector.spans[0]["traceState"], "a=1,b@c= x\"\\,0_-*/=2")

    def test_a_calls_own_parent_replaces_both_headers(self):
        self.start()
        self.app.get("/relay/x?parent=own", {"traceparent": SAMPLED, "tracestate": "a=1"})
        sent = self.web.requests[0].headers
        self.assertEqual((sent["traceparent"], sent.get("tracestate")), ("own", None))
        self.app.stop()

    def test_a_redirect_to_another_origin_carries_no_context(self):
        self.start()
        other = self.enterContext(closing(Upstream()))
        self.web.script["/x"] = build_response(b"", "302 Found", f"Location: {other.url()}/y")
        self.app.get("/relay/x", {"traceparent": SAMPLED, "tracestate": "a=1"})
        self.assertFalse({"traceparent", "tracestate"} & set(other.requests[0].headers))
        self.app.stop()

    def test_callers_can_be_ignored(self):
        self.start({"trace.callers": "ignore", "trace.sample": 0})
        trace, _, flags, state = self.get_propagated_context(f"traceparent: {SAMPLED}",
                                                             "tracestate: a=1")
        self.assertEqual((trace == TRACE, flags, state), (False, "00", None))
        self.app.stop()
        self.assertEqual(self.collector.spans, [])

    def test_nothing_is_sent_with_tracing_off(self):
        self.start({"trace.url": ""})
        self.app.get("/relay/x", {"traceparent": SAMPLED})
        self.assertNotIn("traceparent", self.web.requests[0].headers)
        self.assertEqual(self.app.get("/trace").text, "")
        self.app.stop()

    def test_a_one_off_url_gets_no_context_and_its_path_is_not_recorded(self):
        self.start()
        self.app.get(f"/fetch?url={self.web.url()}/hush")
        self.assertNotIn("traceparent", self.web.requests[0].headers)
        self.app.stop()
        self.assertNotIn("hush", str(self.collector.wait_for_span("GET 127.0.0.1")))


class Spans(Traced):
    def test_a_call_is_a_child_of_its_request(self):
        self.start({"trace.service": 'sh"op', "log.access": "on",
                    "trace.authorization": "Bearer key"})
        got = self.app.get("/relay/x?hush=hush", {"traceparent": SAMPLED, "Cookie": "a=hush"})
        server, client = self.collector.wait_for_span(
            "GET /relay/{path}"), self.collector.wait_for_span("GET web")
        self.app.stop()
        self.assertEqual([(s["traceId"], s["parentSpanId"], s["kind"]) for s in (server, client)],
                         [(TRACE, PARENT, 2), (TRACE, server["spanId"], 3)])
        self.assertEqual(self.web.requests[0].headers["traceparent"],
                         f"00-{TRACE}-{client['spanId']}-01")
        self.assertTrue(server["start"] <= client["start"] < client["end"] <= server["end"])
        self.assertEqual(server["resource"], {"service.name": 'sh"op'})
        both = {"http.request.method": "GET", "url.scheme": "http",
                "http.response.status_code": 200}
        self.assertEqual(server["attributes"], {
            **both, "url.path": "/relay/x", "http.route": "/relay/{path}",
            "outwait.request_id": got.headers["X-Request-Id"]})
        self.assertEqual(client["attributes"], {
            **both, "url.path": "/x", "server.address": "127.0.0.1", "server.port": self.web.port,
            "peer.service": "web"})
        self.assertEqual(self.app.wait_for_log("request")["trace"], TRACE)
        self.assertEqual(self.collector.requests[0].headers["authorization"], "Bearer key")

    def test_failures_are_marked_and_a_clients_error_is_not(self):
        self.start()
        self.web.script["/bad"] = build_response(b"hush", "500 Oops")
        self.app.get("/relay/bad")
        self.app.get('/no"where')
        self.app.stop()
        self.assertEqual(
            [(s["name"], s.get("status", {}).get("code"), s["attributes"].get("error.type"),
              s["attributes"]["http.response.status_code"]) for s in self.collector.spans],
            [("GET web", 2, "OW_ERROR_REPLY", 500), ("GET /relay/{path}", 2, "OW_ERROR_REPLY", 502),
             ("GET", None, None, 404)])

    def test_child_scopes_and_background_jobs_stay_in_the_trace(self):
        self.start()
        self.app.get("/rounds")
        self.app.stop()
        spans = self.collector.spans
        server = self.collector.wait_for_span("GET /rounds")
        calls = [span for span in spans if span["name"] == "GET web"]
        self.assertEqual({(s["traceId"], s["parentSpanId"]) for s in calls},
                         {(server["traceId"], server["spanId"])})
        self.assertEqual(len({span["spanId"] for span in calls}), 100)
        self.assertEqual({request.headers["traceparent"][36:52] for request in self.web.requests},
                         {span["spanId"] for span in calls})

    def test_a_handler_reads_the_id_even_on_the_pool(self):
        self.start()
        self.assertEqual(self.app.get("/trace", {"traceparent": SAMPLED}).text, TRACE)
        self.app.stop()

    def test_a_share_is_sampled_unless_the_caller_has_decided(self):
        self.start({"trace.sample": 0.25})
        self.get_many("/chatter?lines=0", 400)
        for _ in range(10):
            self.app.get("/items/yes", {"traceparent": SAMPLED})
            self.app.get("/items/no", {"traceparent": SAMPLED[:-1] + "0"})
        self.app.stop()
        paths = [span["attributes"]["url.path"] for span in self.collector.spans]
        self.assertEqual((paths.count("/items/yes"), paths.count("/items/no")), (10, 0))
        self.assertAlmostEqual(paths.count("/chatter"), 100, delta=60)  # seven deviations

    def test_bad_settings_are_named(self):
        for name, value in [("sample", 2), ("sample", "half"), ("url", "collector:4318"),
                            ("timeout_ms", "off"), ("batch_ms", "off")]:
            app = App("tests/traced", {f"trace.{name}": value}, listening=False)
            self.assertEqual(app.wait(), 2)
            self.assertIn(f"trace.{name}", "".join(app.stray_output))


class Export(Traced):
    LONG = "/" + "x" * 1000

    def test_every_loop_flushes_at_shutdown(self):
        self.start({"trace.batch_ms": NEVER, "server.loops": 3})
        for _ in range(12):
            self.app.get("/items/1")
        self.assertEqual(self.collector.requests, [])
        self.app.stop()
        self.assertEqual(len(self.collector.spans), 12)

    def test_a_request_that_ends_during_the_drain_is_exported(self):
        self.start({"trace.batch_ms": NEVER})
        self.web.script["/slow"] = hang
        with self.app.connect() as client:
            client.sendall(b"GET /relay/slow HTTP/1.1\r\nHost: a\r\n\r\n")
            call = self.web.wait_for_request("/slow?key=hush-query")
            self.app.process.send_signal(signal.SIGTERM)
            self.app.wait_for_log("stopping")
            call.peer.send(build_response())
            client.recv(4096)
        self.assertEqual(self.app.wait(), 0)
        self.assertEqual(len(self.collector.spans), 2)

    def test_a_stalled_collector_costs_bounded_memory_and_the_loss_is_counted(self):
        self.start({"trace.batch_ms": NEVER, "trace.timeout_ms": NEVER})
        self.collector.script[PATH] = hang
        self.get_many(self.LONG, 3200)
        stalled = self.collector.wait_for_request(PATH)
        self.assertEqual(len(self.collector.requests), 1)
        self.collector.script[PATH] = ACCEPTED
        stalled.peer.send(ACCEPTED)
        self.app.stop()
        sizes = [len(request.body) for request in self.collector.requests]
        self.assertEqual(len(sizes), 16)
        self.assertLessEqual(max(sizes), 256 * 1024)
        self.assertEqual(len(self.collector.spans) + self.count_dropped_spans(), 3200)

    def check_stop_with_stalled_collector(self, settings):
        self.start({"trace.batch_ms": NEVER, **settings})
        self.collector.script[PATH] = hang
        self.get_many(self.LONG, 400)
        self.app.stop()
        self.assertEqual(self.count_dropped_spans(), 400)

    def test_the_flush_is_bounded_by_its_timeout(self):
        self.check_stop_with_stalled_collector({"trace.timeout_ms": 200})

    def test_the_flush_is_bounded_by_the_shutdown_limit(self):
        self.check_stop_with_stalled_collector({"trace.timeout_ms": NEVER,
                                                "server.shutdown_ms": 300})

    def test_a_dead_collector_fails_no_request(self):
        self.start(start=False)
        self.get_many("/items/1", 20)
        self.app.stop()
        self.assertEqual(self.count_dropped_spans(), 20)
        self.assertIn("refused", self.app.wait_for_log("spans were dropped")["error"])

    def test_a_busy_collector_gets_the_batch_again(self):
        self.start()
        responses = [ACCEPTED, build_response(b"", "503 Busy")]
        self.collector.script[PATH] = lambda request: request.peer.send(responses.pop())
        self.app.get("/items/1")
        wait_until(lambda: not responses, "a second attempt")
        self.app.stop()
        first, second = self.collector.requests
        self.assertEqual((first.body, self.count_dropped_spans()), (second.body, 0))

    def test_what_the_collector_rejects_is_counted_and_not_sent_again(self):
        for response in [build_response(b"", "400 Bad"),
                         build_response(b'{"partialSuccess":{"rejectedSpans":"1"}}')]:
            self.start()
            self.collector.script[PATH] = response
            self.app.get("/items/1")
            self.assertEqual(self.app.wait_for_log("spans were dropped")["count"], 1)
            self.app.stop()
            self.assertEqual(len(self.collector.requests), 1)


if __name__ == "__main__":
    unittest.main()
