"""One-off URLs and redirects reject non-public addresses. Every address here is loopback."""
from calls import ClientTest
from harness import App
from upstream import build_response

NAME = "service.test"


class AddressFilter(ClientTest):
    def start_filtered(self, service, allowed_addresses=None, names=None):
        self.dns = self.start_resolver(names or {})
        settings = {"upstream.service.url": service.url(), "dns.servers": self.dns.address,
                    "dns.max_ttl_ms": 0}
        if allowed_addresses:
            settings["fetch.allowed_addresses"] = allowed_addresses
        self.app = self.run_program("tests/caller", settings)

    def assert_rejected(self, result, address):
        self.assert_failed(result, "OW_CONNECT_FAILED", f"loopback address {address} is refused")
        self.assertIn("fetch.allowed_addresses", result.error)

    def test_the_diagnostics_port_is_rejected_by_default(self):
        service = self.start_upstream()
        self.start_filtered(service)
        url = self.app.wait_for_log("diagnostics")["url"]
        self.assert_rejected(self.call(url), "127.0.0.1")
        service.script["/"] = build_response(b"", "302 Found", f"Location: {url}")
        self.assert_rejected(self.call(redirects=1), "127.0.0.1")

    def test_every_form_of_an_address_is_rejected_with_no_connection(self):
        service = self.start_upstream()
        self.start_filtered(service, names={NAME: ["127.0.0.1"]})
        for host, address in 2 * [("127.0.0.1", "127.0.0.1"), (NAME, "127.0.0.1"), ("[::1]", "::1"),
                                  ("[::ffff:7f00:1]", "127.0.0.1")]:
            with self.subTest(host):
                result = self.call(service.url(host), method="POST")
                self.assert_rejected(result, address)
                self.assertFalse(result.outcome_unknown)
        self.assertEqual(service.peers, [])

    def test_a_named_upstream_and_its_own_redirects_are_not_filtered(self):
        service = self.start_upstream()
        self.start_filtered(service)
        service.script["/"] = build_response(b"", "302 Found", f"Location: {service.url()}/next")
        self.assert_body(self.call(redirects=1), b"/next")
        self.assert_rejected(self.call(service.url()), "127.0.0.1")

    def test_each_dns_record_is_filtered(self):
        refused, allowed = self.start_upstream_pair()
        allowed.script["/"] = build_response(b"allowed", "200 OK", "Connection: close")
        self.start_filtered(allowed, f"::1, {allowed.host}", {NAME: [refused.host, allowed.host]})
        self.assert_body(self.call(allowed.url(NAME)), b"allowed")
        self.dns.names[NAME] = [refused.host]
        self.assert_rejected(self.call(allowed.url(NAME)), refused.host)
        self.dns.names[NAME] = [allowed.host]
        self.assert_body(self.call(allowed.url(NAME)), b"allowed")
        self.assertEqual(refused.peers, [])

    def test_an_invalid_range_is_reported_at_startup(self):
        app = App("tests/caller", {"upstream.service.url": "http://127.0.0.1:9",
                                   "fetch.allowed_addresses": "::1, localhost"}, listening=False)
        self.assertNotEqual(app.wait(), 0)
        self.assertIn('"localhost" must be an IP address', "".join(app.stray_output))
