"""Forwarded-client headers: read only from trusted proxies, and only those that they set."""
import unittest

from harness import App
from raw_http import ServerTest, build_request

PROGRAM = "tests/health"
ALL = ("X-Forwarded-For: 192.0.2.1", "X-Forwarded-Proto: https", "X-Forwarded-Host: x.example",
       "Forwarded: for=192.0.2.2;proto=https;host=f.example")


class Proxied(ServerTest):
    program = PROGRAM

    def assert_client(self, expected, *headers):
        self.assert_response(self.connect().send_request(build_request("GET /client", *headers)),
                             200, expected.encode())


class Untrusted(Proxied):
    settings = {"server.trusted_proxies": "10.0.0.0/8, ::1"}

    def test_a_peer_that_is_not_listed_is_not_trusted(self):
        self.assert_client("127.0.0.1 http://test", *ALL)


class ByDefault(Untrusted):
    settings = {}


class XForwarded(Proxied):
    settings = {"server.trusted_proxies": "127.0.0.1, 10.0.0.0/8"}

    def test_only_the_headers_that_proxies_set_are_read(self):
        self.assert_client("192.0.2.1 https://test", *ALL)

    def test_the_client_is_the_last_address_that_is_no_proxy(self):
        for header, client in [("192.0.2.9, 192.0.2.1, 10.1.2.3", "192.0.2.1"),
                               ("10.0.0.2,,10.0.0.1", "10.0.0.2"),
                               ('"unclosed, 192.0.2.1:4711', "192.0.2.1"),
                               ("[2001:DB8::1]:80, ::ffff:10.0.0.1", "2001:db8::1"),
                               ("192.0.2.9, <b>", "unknown"),
                               ("", "127.0.0.1")]:
            with self.subTest(header):
                self.assert_client(f"{client} http://test", f"X-Forwarded-For: {header}")

    def test_a_line_that_the_proxy_adds_overrides_the_clients(self):
        self.assert_client("192.0.2.3 http://test", *ALL, "X-Forwarded-For: 192.0.2.3",
                           "X-Forwarded-Proto: http")


class Forwarded(Proxied):
    settings = {**XForwarded.settings, "server.proxy_headers": "Forwarded"}

    def test_the_scheme_and_host_come_from_the_element_that_names_the_client(self):
        self.assert_client("192.0.2.2 https://f.example", *ALL, "Forwarded: for=10.0.0.1;host=lan")
        self.assert_client("2001:db8::1 http://test", *ALL, 'Forwarded: For="[2001:db8::1]:80"')

    def test_what_is_hidden_or_malformed_is_not_forwarded(self):
        self.assert_client("unknown http://test", *ALL, 'Forwarded: for=_hidden;host="a/b"')
        self.assert_client("unknown http://test", "Forwarded: for=192.0.2.1;for=192.0.2.2")


class Settings(unittest.TestCase):
    def test_an_error_is_rejected_by_name(self):
        for name, value in [("server.trusted_proxies", "10.0.0.0/33"),
                            ("server.trusted_proxies", "balancer"),
                            ("server.proxy_headers", "X-Real-IP"),
                            ("server.proxy_headers", "Forwarded, X-Forwarded-For")]:
            app = App(PROGRAM, {name: value}, listening=False)
            self.assertEqual(app.wait(), 2)
            self.assertIn(name, "".join(app.stray_output))
