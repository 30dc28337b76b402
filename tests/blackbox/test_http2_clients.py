"""HTTP/2 with curl, nghttp and h2load, by ALPN and by prior knowledge."""
import subprocess
import unittest

from certificates import CertificateAuthority
from frames import PREFACE
from harness import TIMEOUT_SECONDS, App
from raw_http import RawConnection
from uploads import MB, make_random_bytes


def run(*command, sent=None):
    return subprocess.run(command, input=sent, stdout=subprocess.PIPE, check=True,
                          timeout=TIMEOUT_SECONDS).stdout


class Clients(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.ca = CertificateAuthority()
        cls.addClassCleanup(cls.ca.close)
        cls.tls = dict(zip(["tls.cert_file", "tls.key_file"], cls.ca.issue("IP:127.0.0.1")))
        cls.urls = []
        for scheme, settings in ("http", {}), ("https", cls.tls):
            app = App("probe", {"server.loops": 2, **settings})
            cls.addClassCleanup(app.stop)
            cls.urls.append(f"{scheme}://127.0.0.1:{app.port}")

    def curl(self, url, *options, sent=None):
        return run("curl", "-q", "-sS", "--noproxy", "*", "--cacert", self.ca.file, "-w",
                   " %{http_version}", *options, url, sent=sent)

    def test_curl_sends_and_receives_a_large_body(self):
        body = make_random_bytes(5 * MB)
        for url, mode in zip(self.urls, ["--http2-prior-knowledge", "--http2"]):
            self.assertTrue(self.curl(url, mode, "--data-binary", "@-", sent=body) == body + b" 2")

    def test_http1_shares_the_port(self):
        for url in self.urls:
            self.assertEqual(self.curl(url, "--http1.1"), b"OK 1.1")

    def test_an_offer_to_upgrade_is_skipped(self):
        self.assertEqual(self.curl(self.urls[0], "--http2"), b"OK 1.1")

    def test_nghttp_with_padding_continuation_and_a_tiny_window(self):
        for url in self.urls:
            self.assertEqual(run("nghttp", "--no-verify-peer", "--padding=100", "--continuation",
                                 "--window-bits=2", f"{url}/plaintext"), b"Hello, World!")

    def test_h2load_has_every_request_served(self):
        for url in self.urls:
            self.assertIn(b"status codes: 5000 2xx",
                          run("h2load", "-n5000", "-c4", "-m100", f"{url}/wait?ms=1"))

    def test_it_can_be_turned_off(self):
        with App("probe", {"server.http2": "off", **self.tls}) as app:
            self.assertEqual(self.curl(f"https://127.0.0.1:{app.port}", "--http2"), b"OK 1.1")
        with App("probe", {"server.http2": "off"}) as app, RawConnection(app, PREFACE) as conn:
            self.assertEqual(conn.read().status, 505)
