"""Responses, errors and API misuse."""
import resource

from harness import App
from raw_http import SANITIZED, RawConnection, ServerTest, build_request


class Responses(ServerTest):
    program = "tests/site"

    def test_no_response_is_a_204_with_no_length(self):
        response = self.app.get("/silent")
        self.assertEqual((response.status, response.headers["Content-Length"]), (204, None))

    def test_the_status_and_type_can_be_chosen(self):
        response = self.app.get("/status?code=299&type=text/csv&body=a,b")
        self.assertEqual((response.status, response.headers["Content-Type"], response.text),
                         (299, "text/csv", "a,b"))

    def test_a_header_can_be_added(self):
        self.assertEqual(self.app.get("/header?name=X-A&value=b%09c").headers["X-A"], "b\tc")

    def test_a_header_cannot_be_injected(self):
        for path in ["/header?name=A&value=b%0D%0AEvil:+1", "/header?name=A&value=b%0AEvil:+1",
                     "/header?name=Evil:+1%0D%0AA&value=b", "/header?name=&value=b",
                     "/header?name=A", "/status?type=a%0D%0AEvil:+1"]:
            with self.subTest(path):
                response = self.app.get(path)
                self.assertEqual((response.status, response.headers["Evil"]), (400, None))

    def test_a_failures_detail_goes_to_the_log_and_its_id_to_the_client(self):
        response = self.app.get("/fail")
        request_id = response.headers["X-Request-Id"]
        self.assertEqual(response.text, f"500 Internal Server Error\nRequest id: {request_id}\n")
        self.assertNotIn("secret", str(response.headers))
        line = self.app.wait_for_log("request failed", request_id)
        self.assertEqual((line["level"], line["in"], line["error"]),
                         ("error", "GET /fail", "secret detail"))
        self.assertNotEqual(self.app.get("/fail").headers["X-Request-Id"], request_id)

    def test_a_rejection_shows_its_message_and_keeps_its_headers(self):
        response = self.app.get("/reject")
        self.assertEqual((response.text, response.headers["WWW-Authenticate"]),
                         ("401 Unauthorized: who is there?\n", "Basic"))

    def test_a_misuse_is_one_500_and_is_logged_by_name(self):
        conn = self.connect()
        for path, named in {
            "/twice": "the response was set twice",
            "/wrong-param": "the route has no {absent}",
            "/late-route": "ow_route belongs in main",
            "/status?code=101": "from 200 to 599",
            "/status?code=204&body=a": "cannot have a body",
            "/reject?code=200": "from 400 to 599",
            "/header?name=content-length&value=0": "header content-length is set by Outwait",
        }.items():
            with self.subTest(path):
                response = conn.send_request(build_request(f"GET {path}"))
                self.assertEqual(response.status, 500)
                line = self.app.wait_for_log("misuse", response.headers["x-request-id"])
                self.assertIn(named, line["error"])

    def test_a_stack_overflow_names_its_route(self):
        app = App(self.program)
        self.addCleanup(app.kill)
        if not SANITIZED:
            resource.prlimit(app.pid, resource.RLIMIT_CORE, (0, 0))
        self.assertEqual(app.get("/overflow?bytes=200000").status, 200)
        with RawConnection(app, build_request("GET /overflow?bytes=1000000")):
            app.wait_for_log("worker ended")
        self.assertEqual(app.wait_for_log("crashed", "stack overflow")["in"], "GET /overflow")
