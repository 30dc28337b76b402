"""HTTPS."""
import contextlib
import socket
import struct

from calls import SHORT_MS, ClientTest, make_pattern
from upstream import build_response, echo_target, send_then_close

NAME = "service.test"
UNTIL_CLOSE = b"HTTP/1.1 200 OK\r\n\r\nhello"


class Https(ClientTest):
    def setUp(self):
        super().setUp()
        self.ca = self.create_ca()
        self.dns = self.start_resolver({NAME: ["127.0.0.1"]})
        self.server_names = []

    def start_tls_upstream(self, names=f"DNS:{NAME}", **options):
        context = self.ca.create_server_context(names, **options)
        context.sni_callback = lambda _socket, name, _context: self.server_names.append(name)
        return self.start_upstream(tls=context)

    def start_trusting(self, url, **service):
        self.start(url, {"dns.servers": self.dns.address, "fetch.ca_file": self.ca.file},
                   ca_file=self.ca.file, **service)

    def serve_tls(self):
        service = self.start_tls_upstream()
        self.start_trusting(service.url(NAME), limit=1)
        return service

    def test_a_trusted_server_gets_its_name_and_one_handshake(self):
        self.serve_tls()
        for _ in range(3):
            self.assert_works()
        self.assertEqual(self.server_names, [NAME])

    def test_the_final_dot_of_a_name_is_not_part_of_it(self):
        self.start_trusting(self.start_tls_upstream().url(NAME + "."))
        self.assert_works()
        self.assertEqual(self.server_names, [NAME])

    def test_an_address_is_verified_and_not_sent_as_a_name(self):
        self.start_trusting(self.start_tls_upstream("IP:127.0.0.1").url())
        self.assert_works()
        self.assertEqual(self.server_names, [None])

    def test_a_common_name_alone_does_not_name_the_host(self):
        service = self.start_tls_upstream("email:a@b.test", common_name=NAME)
        self.start_trusting(service.url(NAME))
        self.assert_failed(self.call(service.url(NAME)), "OW_TLS_FAILED", "hostname mismatch")

    def test_a_wrong_certificate_is_rejected_before_anything_is_sent(self):
        untrusted = self.start_upstream(tls=self.create_ca().create_server_context(f"DNS:{NAME}"))
        self.start_trusting(untrusted.url(NAME))
        for service, host, reason in [
                (untrusted, NAME, "issuer"),
                (self.start_tls_upstream("DNS:other.test"), NAME, "hostname mismatch"),
                (self.start_tls_upstream("IP:127.0.0.2"), "127.0.0.1", "IP address mismatch"),
                (self.start_tls_upstream(), "127.0.0.1", "IP address mismatch"),
                (self.start_tls_upstream(expired=True), NAME, "expired")]:
            with self.subTest(reason):
                result = self.call(service.url(host), method="POST")
                self.assert_failed(result, "OW_TLS_FAILED", reason)
                self.assertFalse(result.outcome_unknown)
                self.assertEqual(service.requests, [])

    def test_a_wrong_certificate_is_not_retried(self):
        service = self.start_tls_upstream(expired=True)
        self.start_trusting(service.url(NAME))
        self.assert_failed(self.call(), "OW_TLS_FAILED", "expired")
        self.assertEqual(len(service.peers), 1)

    def test_a_close_or_reset_in_the_handshake_is_retried_even_for_a_post(self):
        def close_then_accept(sock, **options):
            if not lingers:
                return wrap_socket(sock, **options)
            with sock:
                sock.recv(65536)
                sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, lingers.pop())
            raise ConnectionAbortedError

        lingers = [struct.pack("ii", resets, 0) for resets in (False, True)]
        service = self.start_tls_upstream()
        wrap_socket, service.tls.wrap_socket = service.tls.wrap_socket, close_then_accept
        self.start_trusting(service.url(NAME), retries=2)
        self.assert_works(method="POST")
        self.assertEqual((len(service.peers), len(service.requests)), (3, 1))

    def test_the_systems_ca_certificates_are_trusted_unless_a_file_replaces_them(self):
        service = self.start_tls_upstream("IP:127.0.0.1")
        self.start(service.url(), env={"SSL_CERT_FILE": self.ca.file})
        self.assert_works()
        self.start(service.url(), env={"SSL_CERT_FILE": self.ca.file},
                   ca_file=self.create_ca().file)
        self.assert_failed(self.call(), "OW_TLS_FAILED")
        self.assert_body(self.call(service.url()), b"/")

    def test_the_systems_directories_are_read_once_and_not_in_a_handshake(self):
        late = self.create_ca()
        first = self.start_tls_upstream("IP:127.0.0.1")
        second = self.start_upstream(tls=late.create_server_context("IP:127.0.0.1"))
        self.start(first.url(), env={
            "SSL_CERT_DIR": f"{self.ca.create_cert_directory()}:{late.create_cert_directory()}"})
        self.assert_body(self.call(first.url()), b"/")
        late.close()
        self.assert_body(self.call(second.url()), b"/")

    def test_the_deadline_covers_the_handshake(self):
        service = self.start_tls_upstream()
        silent = self.close_on_cleanup(socket.create_server(("127.0.0.1", 0)))
        self.start_trusting(f"https://127.0.0.1:{silent.getsockname()[1]}")
        self.assert_failed(self.call(timeout_ms=SHORT_MS), "OW_TIMEOUT")
        self.assert_body(self.call(service.url(NAME)), b"/")

    def test_large_bodies_cross_both_ways(self):
        service = self.serve_tls()
        service.script["/"] = lambda request: request.peer.send(build_response(request.body))
        for size in 16_383, 16_384, 8_000_000:
            self.assert_body(self.call(size=size), make_pattern(size))
        self.assertEqual(len(service.peers), 1)

    def test_only_a_closure_alert_ends_a_body_that_runs_until_the_close(self):
        def close_with_alert(request):
            request.peer.send(UNTIL_CLOSE)
            with contextlib.suppress(OSError):
                request.peer.sock.unwrap()
            request.peer.close()

        service = self.serve_tls()
        service.script = {"/whole": close_with_alert, "/cut": send_then_close(UNTIL_CLOSE)}
        self.assert_body(self.call("/whole"), b"hello")
        self.assert_failed(self.call("/cut"), "OW_DISCONNECTED")

    def test_a_body_with_a_length_needs_no_closure_alert(self):
        self.serve_tls().script["/"] = send_then_close(build_response(b"hello"))
        self.assert_body(self.call(), b"hello")
        self.assert_works()

    def test_a_get_on_a_stale_connection_is_repeated(self):
        service = self.serve_tls()
        self.assert_works()
        stale = service.peers[0]
        service.script["/"] = lambda r: r.peer.close() if r.peer is stale else echo_target(r)
        self.assert_works("/")

    def test_a_redirect_may_lead_to_https_but_not_from_it(self):
        secure, plain = self.serve_tls(), self.start_upstream()
        plain.script["/"] = build_response(b"", "302 Found", f"Location: {secure.url(NAME)}/up")
        secure.script["/"] = build_response(b"", "302 Found", f"Location: {plain.url()}/down")
        self.assert_body(self.call(plain.url(), redirects=1), b"/up")
        self.assert_failed(self.call(redirects=1), "OW_BAD_REPLY", "https to http")
        self.assertEqual(plain.get_requests("/down"), [])
