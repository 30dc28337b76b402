"""Redirects."""
from calls import ClientTest, make_pattern
from upstream import build_response


def build_redirect(location, code=302):
    return build_response(b"moved", f"{code} Moved", f"Location: {location}")


class Redirects(ClientTest):
    def setUp(self):
        super().setUp()
        self.service = self.serve(authorization="Bearer a", limit=1)

    def test_none_is_followed_unless_requested(self):
        self.service.script["/"] = build_redirect("/next")
        result = self.call()
        self.assert_body(result, b"moved")
        self.assertEqual((result.code, result.headers["Location"]), (302, "/next"))

    def test_a_location_is_resolved_against_the_request(self):
        for location, target in [("c", b"/a/c"), ("../c?d#e", b"/c?d"), ("/c d", b"/c%20d"),
                                 (f"//127.0.0.1:{self.service.port}/c", b"/c"),
                                 (self.service.url(), b"/")]:
            with self.subTest(location):
                self.service.script["/a/b"] = build_redirect(location)
                self.assert_body(self.call("/a/b?q", redirects=1), target)
        self.assertEqual(len(self.service.peers), 1)

    def test_the_status_decides_the_method_and_the_body(self):
        for code, method, then in [(301, "PUT", "PUT"), (302, "POST", "GET"), (302, "PUT", "PUT"),
                                   (303, "PUT", "GET"), (307, "POST", "POST"), (308, "PUT", "PUT")]:
            with self.subTest(code=code, method=method):
                self.service.script["/"] = build_redirect("/next", code)
                self.assert_body(self.call(method=method, size=20_000, redirects=1), b"/next")
                request = self.service.requests[-1]
                self.assertEqual(request.method, then)
                self.assertEqual(request.body, b"" if then == "GET" else make_pattern(20_000))
                self.assertEqual("content-type" in request.headers, then != "GET")

    def test_credentials_stay_within_the_origin_and_do_not_come_back(self):
        other = self.start_upstream()
        self.service.script = {"/": build_redirect("/same"),
                               "/same": build_redirect(other.url() + "/other")}
        other.script["/other"] = build_redirect(self.service.url() + "/back")
        headers = {"Cookie": "a=b", "X-Api-Key": "c", "Accept": "a/b"}
        self.assert_body(self.call(headers=headers, redirects=3), b"/back")
        idempotent = {"host", "user-agent", "accept-encoding", "accept"}
        self.assertEqual(set(self.service.wait_for_request("/same").headers),
                         idempotent | {"authorization", "cookie", "x-api-key", "outwait-timeout"})
        self.assertEqual(set(other.wait_for_request("/other").headers), idempotent)
        self.assertEqual(set(self.service.wait_for_request("/back").headers), idempotent)

    def test_a_loop_fails_at_the_limit(self):
        self.service.script["/"] = build_redirect("/")
        self.assert_failed(self.call(redirects=5), "OW_BAD_REPLY", ".redirects=5")
        self.assertEqual(len(self.service.requests), 6)

    def test_a_location_that_is_not_an_http_url_fails(self):
        for location in ["ftp://a.test/", "http://[", "http://a:b@a.test/", "/" + "a" * 9000]:
            with self.subTest(location[:20]):
                self.service.script["/"] = build_redirect(location)
                self.assert_failed(self.call(redirects=1), "OW_BAD_REPLY", "location")

    def test_a_response_that_is_no_redirect_is_returned(self):
        for data in build_response(b"moved", "302 Found"), build_redirect(
                "/next", 201), build_redirect("/next", 300):
            self.service.script["/"] = data
            self.assert_body(self.call(redirects=1), b"moved")
