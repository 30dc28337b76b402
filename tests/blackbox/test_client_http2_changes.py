"""An upstream that changes its protocol, or whose HTTP/2 connection stops responding."""
from calls import SHORT_MS, ClientTest
from harness import wait_until
from upstream import Upstream, hang
from upstream_http2 import Http2Upstream


class Changes(ClientTest):
    def test_a_server_may_enable_and_disable_it(self):
        ca = self.create_ca()
        service = self.start_upstream(tls=ca.create_server_context("IP:127.0.0.1"))
        self.start(service.url(), {"server.loops": 1}, ca_file=ca.file, retries=0)
        for protocol in "http/1.1", "h2", "http/1.1":
            service.tls.set_alpn_protocols([protocol])
            service.__class__ = Http2Upstream if protocol == "h2" else Upstream
            self.assert_works(method="POST")
            self.assertEqual(":path" in service.requests[-1].headers, protocol == "h2")
            service.requests[-1].peer.shutdown_write()
            self.assert_closed(service.requests[-1].peer)

    def test_a_connection_that_stops_responding_is_replaced(self):
        service = self.close_on_cleanup(Http2Upstream())
        service.script["/"] = hang
        self.start(service.url(), {"server.loops": 1}, protocol="http2")
        self.assert_works()
        wait_until(lambda: self.call(timeout_ms=SHORT_MS) and len(service.peers) > 1,
                   "a second connection")
        self.assert_closed(service.peers[0])
        self.assert_works()
