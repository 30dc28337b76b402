"""What a call reports about a write that a gateway, a retry or a redirect left unconfirmed."""
import gzip

from calls import ClientTest
from frames import INTERNAL_ERROR
from upstream import build_response, send_then_close
from upstream_http2 import Http2Upstream


def send_status(code, *headers):
    return lambda request: request.peer.send(build_response(b"", f"{code} Status", *headers))


def run_in_sequence(*actions):
    remaining = list(actions)
    return lambda request: remaining.pop(0)(request)


class WriteOutcomes(ClientTest):
    def assert_outcome(self, result, status, code, unknown):
        self.assertEqual((result.status, result.code, result.outcome_unknown),
                         (status, code, unknown), result.error)
        self.assertEqual("outcome unknown" in result.error, unknown and status != "OW_OK")

    def test_a_gateway_failure_leaves_a_write_unknown(self):
        service = self.serve(retries=0)
        for code, unknown in [(502, True), (504, True), (520, True), (524, True), (500, False),
                              (503, False), (409, False)]:
            service.script["/"] = send_status(code)
            for target in "/", service.url() + "/":
                with self.subTest(code=code, target=target):
                    self.assert_outcome(self.call(target), "OW_ERROR_REPLY", code, False)
                    self.assert_outcome(self.call(target, method="POST"), "OW_ERROR_REPLY", code,
                                        unknown)
                    for option in {"expect": code}, {"expect_any": 1}:
                        self.assert_outcome(self.call(target, method="PUT", **option), "OW_OK",
                                            code, unknown)

    def test_a_truncated_compressed_response_leaves_a_write_unknown(self):
        truncated = gzip.compress(b"x" * 100)[:-6]
        self.serve().script["/"] = build_response(truncated, "200 OK", "Content-Encoding: gzip")
        self.assert_outcome(self.call(method="POST"), "OW_BAD_REPLY", 0, True)

    def test_only_a_successful_retry_confirms_an_earlier_attempt(self):
        service = self.serve(retry_ms=1, retry_percent=100)
        for first, code, unknown in [(send_then_close(b""), 404, True),
                                     (send_status(504), 404, True),
                                     (send_then_close(b""), 404, True),
                                     (send_status(503), 404, False),
                                     (send_status(504), 200, False)]:
            with self.subTest(code=code, unknown=unknown):
                service.script["/"] = run_in_sequence(first, send_status(code))
                self.assert_outcome(self.call(method="DELETE"),
                                    "OW_OK" if code == 200 else "OW_ERROR_REPLY", code, unknown)

    def test_http2_reports_the_same(self):
        service = self.close_on_cleanup(Http2Upstream())
        self.start(service.url(), protocol="http2", retry_ms=1)
        service.script["/"] = run_in_sequence(lambda stream: stream.respond(status=502),
                                              lambda stream: stream.fail(INTERNAL_ERROR),
                                              lambda stream: stream.respond(status=404))
        self.assert_outcome(self.call(method="POST"), "OW_ERROR_REPLY", 502, True)
        self.assert_outcome(self.call(method="DELETE"), "OW_ERROR_REPLY", 404, True)

    def test_a_failure_after_a_303_does_not_rule_out_the_write(self):
        service = self.serve()
        service.script["/missing"] = send_status(404)
        for code, location, expected in [(303, "/missing", ("OW_ERROR_REPLY", 404, True)),
                                         (303, "ftp://a.test/", ("OW_BAD_REPLY", 0, True)),
                                         (303, "/found", ("OW_OK", 200, False)),
                                         (307, "/missing", ("OW_ERROR_REPLY", 404, False))]:
            with self.subTest(code=code, location=location):
                service.script["/"] = send_status(code, f"Location: {location}")
                self.assert_outcome(self.call(method="POST", redirects=1), *expected)

    def test_a_write_that_was_redirected_and_not_sent_again_fails(self):
        service = self.serve()
        for code, redirects in [(301, 0), (301, 1), (307, 0), (308, 0)]:
            with self.subTest(code=code, redirects=redirects):
                service.script["/"] = send_status(code, "Location: /next")
                result = self.call(method="POST", redirects=redirects)
                self.assert_outcome(result, "OW_ERROR_REPLY", code, False)
                self.assertIn("not performed", result.error)
                self.assert_outcome(self.call(method="POST", redirects=redirects, expect=code),
                                    "OW_OK", code, False)
                self.assert_outcome(self.call(), "OW_OK", code, False)
        self.assertEqual(service.get_requests("/next"), [])
