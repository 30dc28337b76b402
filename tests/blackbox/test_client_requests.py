"""What a call sends, and how its result is read."""
from urllib.parse import urlencode

from calls import SHORT_MS, ClientTest, Result, make_pattern
from harness import wait_until
from upstream import build_response, hang


class Requests(ClientTest):
    def setUp(self):
        super().setUp()
        self.service = self.serve()

    def capture_request(self, **options):
        self.assert_works(**options)
        return self.service.requests[-1]

    def call_template(self, **values):
        return Result(self.app.get("/templated?" + urlencode(values)))

    def test_a_plain_get_has_four_headers(self):
        headers = self.capture_request().headers
        self.assertIn(int(headers.pop("outwait-timeout")), range(1, 45_001))
        self.assertEqual(headers, {"host": f"127.0.0.1:{self.service.port}",
                                   "user-agent": "outwait", "accept-encoding": "gzip"})

    def test_the_callers_headers_replace_the_defaults(self):
        headers = {"host": "a.test", "user-agent": "mine", "accept-encoding": "identity", "a": "b",
                   "outwait-timeout": "7"}
        self.assertEqual(self.capture_request(headers=headers).headers, headers)

    def test_a_range_is_not_requested_in_gzip(self):
        self.assertEqual(self.capture_request(
            headers={"Range": "bytes=5-"}).headers["accept-encoding"], "identity")

    def test_a_body_makes_a_post_with_its_type(self):
        for options, body, content_type in [
                ({"json": 'a"b'}, b'{"text":"a\\"b"}', "application/json"),
                ({"size": 8_000_000}, make_pattern(8_000_000), "application/octet-stream"),
                ({"size": 3, "content_type": "a/b"}, make_pattern(3), "a/b")]:
            request = self.capture_request(**options)
            self.assertEqual((request.method, request.headers["content-type"]),
                             ("POST", content_type))
            self.assertTrue(request.body == body)

    def test_an_empty_post_states_its_length(self):
        self.assertEqual(self.capture_request(method="POST").headers["content-length"], "0")

    def test_values_are_encoded_into_a_template(self):
        self.assert_body(self.call_template(id="../a b?#%é", q="x&y=z+\r\n"),
                         b"/items/..%2Fa%20b%3F%23%25%C3%A9?q=x%26y%3Dz%2B%0D%0A")
        self.assert_body(self.call_template(id="...", q=""), b"/items/...?q=")

    def test_a_value_that_would_change_the_path_is_rejected(self):
        for values in {"id": ""}, {"id": "."}, {"id": ".."}, {}:
            self.assert_failed(self.call_template(q="a", **values), "OW_BAD_INPUT")
        self.assertEqual(self.service.peers, [])

    def test_a_header_with_no_value_is_left_out(self):
        self.call_template(id="a", q="b", language="cy")
        self.call_template(id="a", q="b")
        self.assertEqual([r.headers.get("language") for r in self.service.requests], ["cy", None])

    def test_nothing_can_be_injected_into_a_request(self):
        for options in [{"headers": {"A": "b\r\nC: d"}}, {"headers": {"A": "b\nC: d"}},
                        {"headers": {"A: b\r\nC": "d"}}, {"headers": {"": "d"}},
                        {"content_type": "a\r\nC: d"}, {"method": "GET / HTTP/1.1\r\nA:"},
                        {"method": "CONNECT"}, {"target": "/a\r\nC: d"}, {"target": "a"},
                        {"target": "/a/../b"}, {"target": "/a/%2E%2e"}]:
            with self.subTest(options):
                self.assert_failed(self.call(**options), "OW_BAD_INPUT")
        for name in "Content-Length", "transfer-encoding", "Connection":
            self.assert_failed(self.call(headers={name: "1"}), "OW_MISUSE")
        self.assertEqual(self.service.peers, [])

    def test_paths_go_under_the_upstreams_own_with_its_authorization(self):
        self.start(self.service.url() + "/v1/", authorization="Bearer a")
        for path, target in [("/a b#c", b"/v1/a%20b"), ("?a", b"/v1?a"), ("/", b"/v1/")]:
            self.assert_body(self.call(path), target)
        self.assertEqual(self.service.requests[-1].headers["authorization"], "Bearer a")
        self.call(self.service.url())
        self.assertNotIn("authorization", self.service.requests[-1].headers)


class Results(ClientTest):
    def setUp(self):
        super().setUp()
        self.service = self.serve()
        self.service.script = {"/required": build_response(b"1"), "/optional": build_response(b"2")}

    def test_an_error_status_fails_unless_expected_and_stays_readable(self):
        self.service.script["/"] = build_response(b"gone", "404 Not Found", "A: b")
        for options, status in [({}, "OW_ERROR_REPLY"), ({"expect": 409}, "OW_ERROR_REPLY"),
                                ({"expect": 404}, "OW_OK"), ({"expect_any": 1}, "OW_OK")]:
            result = self.call(**options)
            self.assertEqual((result.status, result.code, result.body, result.headers["A"]),
                             (status, 404, b"gone", "b"))
        self.assertEqual(len(self.service.peers), 1)

    def test_responses_are_read_as_json_and_204_as_null(self):
        self.assertEqual(self.app.get("/merge").json, [1, 2])
        self.service.script["/required"] = b"HTTP/1.1 204 No Content\r\n\r\n"
        self.assertEqual(self.app.get("/merge").json, [None, 2])

    def test_a_required_response_that_is_not_json_is_502(self):
        self.service.script["/required"] = build_response(b"<html>")
        self.assertEqual(self.app.get("/merge").status, 502)
        self.app.wait_for_log("request failed", "GET service /required: the response is not JSON")

    def test_an_optional_call_that_goes_wrong_is_null_and_logged(self):
        for action, query, reason in [(build_response(b"<html>"), "", "not JSON"),
                                      (build_response(b"2", "500 Oops"), "", "status is 500"),
                                      (hang, f"?optional_ms={SHORT_MS}", "deadline")]:
            self.service.script["/optional"] = action
            self.assertEqual(self.app.get("/merge" + query).json, [1, None])
            self.app.wait_for_log("optional call failed", reason)


class OneOffUrls(ClientTest):
    def test_spellings_of_one_origin_share_a_connection(self):
        service = self.start_upstream()
        dns = self.start_resolver({"a.test": ["127.0.0.1"]})
        self.start(service.url(), {"dns.servers": dns.address})
        for url, target in [(service.url("a.test"), b"/"), (service.url("a.test") + "?a#b", b"/?a"),
                            (service.url("a.test").upper() + "/A", b"/A")]:
            self.assert_body(self.call(url), target)
        self.assertEqual(len(service.peers), 1)

    def test_a_bad_url_is_rejected_and_its_password_not_repeated(self):
        service = self.serve()
        for url in ["ftp://a.test/", "http:///a", "http://a.test:0", "http://a.test:65536",
                    "http://[::1/", "http://a b.test/", service.url("me:secret@127.0.0.1")]:
            with self.subTest(url):
                result = self.call(url)
                self.assert_failed(result, "OW_BAD_INPUT")
                self.assertNotIn("secret", result.error)

    def test_only_the_latest_256_origins_are_kept_and_none_is_dropped_in_use(self):
        service = self.start_upstream()
        service.script["/held"] = hang
        names = [f"host{i}.test" for i in range(300)]
        dns = self.start_resolver({name: ["127.0.0.1"] for name in names})
        self.start(service.url(), {"dns.servers": dns.address, "fetch.idle_ms": 300_000})
        held = self.begin_call(service.url() + "/held")
        peer = service.wait_for_request("/held").peer
        for name in names:
            self.assert_body(self.call(service.url(name)), b"/")
        wait_until(lambda: sum(not p.ended.is_set() for p in service.peers) == 256, "256 left")
        peer.send(build_response(b"held"))
        self.assert_body(held.result(), b"held")
        self.assert_body(self.call(service.url(names[0])), b"/")
