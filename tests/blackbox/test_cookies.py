"""Setting and removing cookies."""
from urllib.parse import urlencode

from sessions import SessionsTest, get_set_cookies, start_app


class Cookies(SessionsTest):
    def set_cookie(self, app=None, **query):
        return (app or self.app).get("/cookie?" + urlencode({"name": "n", "value": "v", **query}))

    def test_options_change_the_safe_defaults(self):
        for query, header in [
            ({}, "n=v; HttpOnly; SameSite=Lax; Path=/"),
            ({"value": ""}, "n=; HttpOnly; SameSite=Lax; Path=/"),
            ({"max_age_ms": 1001}, "n=v; Max-Age=2; HttpOnly; SameSite=Lax; Path=/"),
            ({"for_scripts": 1, "same_site": 1}, "n=v; SameSite=Strict; Path=/"),
            ({"secure": 1, "path": "/a", "domain": "x.example"},
             "n=v; Secure; HttpOnly; SameSite=Lax; Path=/a; Domain=x.example"),
            ({"remove": 1, "path": "/a"}, "n=; Max-Age=0; HttpOnly; SameSite=Lax; Path=/a"),
        ]:
            self.assertEqual(get_set_cookies(self.set_cookie(**query)), [header])

    def test_it_is_secure_where_a_browser_would_otherwise_ignore_it(self):
        for query in {"same_site": 2}, {"name": "__Host-n"}, {"name": "__secure-n"}:
            self.assertIn("; Secure;", get_set_cookies(self.set_cookie(**query))[0])

    def test_it_is_secure_under_tls_alone(self):
        for url, secure in ("https://shop.example", True), ("http://shop.example", False):
            with start_app({"server.public_url": url}) as app:
                self.assertEqual("; Secure;" in get_set_cookies(self.set_cookie(app))[0], secure)

    def test_it_replaces_one_of_the_same_name_and_scope(self):
        for path, kept in ("/", []), ("/a", ["n=earlier"]):
            pairs = [header.split(";")[0]
                     for header in get_set_cookies(self.set_cookie(after=1, path=path))]
            self.assertEqual(pairs, [*kept, "other=kept", "n=v"])

    def test_a_value_cannot_break_the_header(self):
        for bad in "\r\n", ";", ",", " ", "\t", '"', "\\", "é", "\x7f":
            response = self.set_cookie(value=f"a{bad}b")
            self.assertEqual((response.status, get_set_cookies(response)), (400, []))

    def test_a_bad_name_or_option_is_a_misuse(self):
        for query in [{"name": ""}, {"name": "a=b"}, {"name": "a\r\nb"}, {"path": "a"},
                      {"path": "/;x"}, {"domain": "a;b"}, {"domain": "http://a"}, {"domain": ""},
                      {"name": "__Host-n", "path": "/a"}, {"max_age_ms": -1}, {"same_site": 3}]:
            response = self.set_cookie(**query)
            self.assertEqual((response.status, get_set_cookies(response)), (500, []), query)
        self.app.wait_for_log("misuse", "a cookie's name")

    def test_the_limit_is_4096_bytes(self):
        capacity = 4096 - len(get_set_cookies(self.set_cookie(value=""))[0])
        self.assertEqual(self.set_cookie(value="x" * capacity).status, 204)
        self.assertEqual(self.set_cookie(value="x" * (capacity + 1)).status, 500)
        self.app.wait_for_log("request failed", "has 4097 bytes")
