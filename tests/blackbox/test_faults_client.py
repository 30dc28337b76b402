"""As test_faults_server, for calls to upstreams and for TLS in both directions."""
import gzip
import http.client
import ssl
from contextlib import closing

from certificates import CertificateAuthority
from faults import WITH_OPENSSL, FaultTest, make_exchange, summarize_response
from harness import TIMEOUT_SECONDS, Response
from raw_http import encode_chunks
from resolver import Resolver
from uploads import make_random_bytes
from upstream import Upstream, build_response
from upstream_http2 import Http2Upstream

ITEM = b'{"id":1}'
BOTH = b'[{"id":1},"sent"]'
ENVELOPE = (b'<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>'
            b'<GetResponse xmlns="http://tempuri.org/"><name>Ada</name></GetResponse>'
            b"</s:Body></s:Envelope>")
CLOSE = "Connection: close"


class Calls(FaultTest):
    def serve(self, *headers):
        self.upstream = self.enterContext(closing(Upstream()))
        self.upstream.script = {
            "/item/1": build_response(ITEM, "200 OK", *headers),
            "/echo": lambda request: request.peer.send(build_response(request.body, "200 OK",
                                                                      *headers)),
        }
        self.settings.update({"upstream.service.url": self.upstream.url(),
                              "upstream.service.retry_ms": 1})

    def test_a_fan_out_on_reused_connections(self):
        self.serve()
        self.kept = 2
        self.sweep(make_exchange("GET", "/fan-out"), BOTH)

    def test_a_fan_out_with_a_lookup_and_new_connections(self):
        self.serve(CLOSE)
        resolver = self.enterContext(closing(Resolver()))
        self.settings["dns.servers"] = resolver.address

        def exchange(app):
            name = f"n{len(resolver.names)}.test"  # which no cache has
            resolver.names[name] = ["127.0.0.1"]
            return summarize_response(app.get(f"/fan-out?url={self.upstream.url(name)}/item/1"))
        self.sweep(exchange, BOTH)

    def test_a_redirect_to_a_compressed_response_in_chunks(self):
        self.serve()
        self.kept = 2
        packed = gzip.compress(b" " * 70_000 + ITEM)
        self.upstream.script |= {
            "/old": build_response(b"", "302 Found", "Location: new"),
            "/new": b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked"
                    b"\r\n\r\n" + encode_chunks(packed[:50], packed[50:])}
        self.sweep(make_exchange("GET", f"/fan-out?url={self.upstream.url()}/old"), BOTH)

    def test_a_response_that_is_piped(self):
        self.serve()
        self.kept = 1
        self.upstream.script["/item/1"] = (
            b"HTTP/1.1 200 OK\r\nKind: x\r\nTransfer-Encoding: chunked\r\n\r\n"
            + encode_chunks(b"first", make_random_bytes(40_000)))
        self.sweep(make_exchange("GET", "/pipe"), b"first" + make_random_bytes(40_000))

    def test_a_call_that_is_traced_and_logged(self):
        self.serve()
        self.kept = 2
        self.upstream.script["/v1/traces"] = build_response()
        self.settings.update({"trace.url": self.upstream.url(), "trace.batch_ms": 1,
                              "trace.limit": 1, "trace.retry_ms": 1, "upstream.service.limit": 1,
                              "log.access": "on"})
        self.sweep(make_exchange("GET", "/fan-out"), BOTH)

    def test_soap(self):
        self.serve()
        self.kept = 1
        self.upstream.script["/soap"] = build_response(ENVELOPE, "200 OK", "Content-Type: text/xml")
        self.sweep(make_exchange("GET", "/soap"), b'{"name":"Ada"}')

    def test_a_call_over_tls(self):
        self.serve()
        self.kept = 1
        ca = self.enterContext(closing(CertificateAuthority()))
        secure = self.enterContext(closing(Upstream(tls=ca.create_server_context("IP:127.0.0.1"))))
        secure.script["/"] = build_response(ITEM, "200 OK", CLOSE)
        self.settings["fetch.ca_file"] = ca.file
        self.sweep(make_exchange("GET", f"/fan-out?url={secure.url()}/"), BOTH, WITH_OPENSSL)

    def test_a_fan_out_over_http2(self):
        self.kept = 1
        upstream = self.enterContext(closing(Http2Upstream()))
        upstream.script = {"/item/1": lambda stream: stream.respond(ITEM),
                           "/echo": lambda stream: stream.respond(stream.body)}
        self.settings.update({"upstream.service.url": upstream.url(),
                              "upstream.service.protocol": "http2",
                              "upstream.service.retry_ms": 1})
        self.sweep(make_exchange("GET", "/fan-out"), BOTH)
        self.kept, self.settings["upstream.service.idle_ms"] = 0, 1  # a new connection each time
        self.sweep(make_exchange("GET", "/fan-out"), BOTH)


class TlsServer(FaultTest):
    def setUp(self):
        super().setUp()
        ca = self.enterContext(closing(CertificateAuthority()))
        cert, key = ca.issue("IP:127.0.0.1")
        self.settings.update({"tls.cert_file": cert, "tls.key_file": key})
        self.context = ssl.create_default_context(cafile=ca.file)

    def make_get_exchange(self, path):
        def exchange(app):
            with closing(http.client.HTTPSConnection(app.host, app.port, timeout=TIMEOUT_SECONDS,
                                                     context=self.context)) as connection:
                connection.request("GET", path)
                return summarize_response(Response(connection.getresponse()))
        return exchange

    def test_a_handshake_and_a_request(self):
        self.sweep(self.make_get_exchange("/plaintext"), b"Hello, World!", WITH_OPENSSL)

    def test_a_file(self):
        self.kept = 1  # its copy in memory
        (self.directory / "file").write_bytes(make_random_bytes(40_000))
        self.sweep(self.make_get_exchange("/static/file"), make_random_bytes(40_000))
