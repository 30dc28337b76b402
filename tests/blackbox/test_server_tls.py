"""TLS on the server's port, as curl, openssl and Python's ssl see it."""
import hashlib
import json
import shutil
import ssl
import subprocess
import unittest

from certificates import CertificateAuthority
from harness import BUILD, TIMEOUT_SECONDS, App, wait_until

ADDRESS = "IP:127.0.0.1"
WHO = b"GET /who HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n"


def read_der(file):
    return ssl.PEM_cert_to_DER_cert(file.read_text())


def read_to_end(sock):
    return b"".join(iter(lambda: sock.recv(65536), b""))


class TlsTest(unittest.TestCase):
    def setUp(self):
        self.ca = self.create_ca()
        self.cert, self.key = self.ca.issue(ADDRESS)

    def create_ca(self):
        ca = CertificateAuthority()
        self.addCleanup(ca.close)
        return ca

    def start(self, settings=None):
        return self.enterContext(App("tests/secure", {
            "tls.cert_file": self.cert, "tls.key_file": self.key, **(settings or {})}))

    def curl(self, app, *options, path="/who"):
        return subprocess.run(
            ["curl", "-q", "-sS", "--noproxy", "*", "--cacert", self.ca.file, *options,
             f"https://127.0.0.1:{app.port}{path}"], capture_output=True, text=True,
            timeout=TIMEOUT_SECONDS)

    def s_client(self, app, *options):
        return subprocess.run(
            ["openssl", "s_client", "-connect", f"127.0.0.1:{app.port}", "-ign_eof", *options],
            input=WHO, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            timeout=TIMEOUT_SECONDS).stdout.decode(errors="replace")

    def connect_tls(self, app, name=None):
        context = ssl.create_default_context(cafile=self.ca.file)
        context.check_hostname = False
        return context.wrap_socket(app.connect(), server_hostname=name, suppress_ragged_eofs=False)

    def get_peer_certificate(self, app, name=None):
        with self.connect_tls(app, name) as sock:
            return sock.getpeercert(binary_form=True)

    def assert_works(self, app):
        self.assertTrue(json.loads(self.curl(app).stdout)["secure"])


class Handshakes(TlsTest):
    def test_both_versions_are_supported_and_cookies_are_secure(self):
        app = self.start()
        self.assertTrue(app.wait_for_log("listening")["url"].startswith("https://"))
        for version in "1.2", "1.3":
            response = self.curl(app, "-i", f"--tlsv{version}", "--tls-max", version).stdout
            self.assertIn('"secure":true', response)
            self.assertRegex(response, "seen=yes.*; Secure")

    def test_what_cannot_be_agreed_gets_its_alert(self):
        app = self.start()
        for options, alert in [(["-tls1_1", "-cipher", "ALL:@SECLEVEL=0"], "protocol version"),
                               (["-tls1_2", "-cipher", "ECDHE-ECDSA-AES128-SHA"],
                                "handshake failure"),
                               (["-alpn", "imap"], "no application protocol")]:
            self.assertIn(f"alert {alert}", self.s_client(app, *options))
        self.assertIn("ALPN protocol: http/1.1", self.s_client(app, "-alpn", "imap,http/1.1"))

    def test_plain_http_gets_an_error_that_names_tls(self):
        app = self.start()
        for method in "GET", "DELETE":
            response = app.request(method, "/who")
            self.assertEqual(response.status, 400)
            self.assertIn("https://", response.text)
        self.assert_works(app)

    def test_a_slow_or_broken_handshake_ends_alone(self):
        app = self.start({"server.read_timeout_ms": 1000})
        with app.connect() as silent, app.connect() as slow, app.connect() as broken:
            slow.sendall(b"\x16\x03\x01\x02\x00\x01")
            broken.sendall(b"\x16\x03\x01\x00\x04\x63\x00\x00\x00")
            self.assertEqual(read_to_end(broken)[0], 0x15)  # an alert
            self.assertEqual(read_to_end(silent) + read_to_end(slow), b"")
        self.assert_works(app)

    def test_the_end_of_a_connection_is_announced(self):
        app = self.start()
        for request, status in (WHO, b"200"), (b"GET /who\0\r\n\r\n", b"400"):
            with self.connect_tls(app) as sock:
                sock.sendall(request)
                self.assertEqual(read_to_end(sock).split()[1], status)

    def test_a_session_resumes_on_any_loop(self):
        app, saved = self.start({"server.loops": 3}), self.cert.with_name("session")
        for version in "-tls1_2", "-tls1_3":
            self.assertIn("New, TLS", self.s_client(app, version, "-sess_out", saved))
            for _ in range(3):
                self.assertIn("Reused, TLS", self.s_client(app, version, "-sess_in", saved))

    def test_a_session_does_not_resume_past_its_time(self):
        app, saved = self.start({"tls.resume_ms": "1s"}), self.cert.with_name("session")
        self.s_client(app, "-tls1_2", "-sess_out", saved)
        wait_until(lambda: "New, TLS" in self.s_client(app, "-tls1_2", "-sess_in", saved),
                   "the session to lapse", pause=0.2)

    def test_resumption_can_be_turned_off(self):
        app = self.start({"tls.resume_ms": "off"})
        self.assertNotIn("Reused, TLS", self.s_client(app, "-tls1_2", "-reconnect"))


class Certificates(TlsTest):
    def test_the_name_chooses_among_them(self):
        pairs = [(self.cert, self.key), self.ca.issue("DNS:*.b.test"),
                 self.ca.issue("DNS:a.b.test")]
        app = self.start({"tls.cert_file": ",".join(str(cert) for cert, _ in pairs),
                          "tls.key_file": ",".join(str(key) for _, key in pairs)})
        for name, index in {None: 0, "other.test": 0, "x.b.test": 1, "A.b.test": 2}.items():
            self.assertEqual(self.get_peer_certificate(app, name), read_der(pairs[index][0]), name)

    def test_there_may_be_64(self):
        def build_file_settings(count):
            return {"tls.cert_file": ",".join([str(self.cert)] * count),
                    "tls.key_file": ",".join([str(self.key)] * count)}
        self.assert_works(self.start(build_file_settings(64)))
        app = App("tests/secure", build_file_settings(65), listening=False)
        self.assertEqual(app.wait(), 2)
        self.assertRegex("".join(app.stray_output), "tls.cert_file.* 64")

    def test_a_renewal_is_loaded_and_a_bad_one_is_not(self):
        app, old = self.start({"tls.reload_ms": 10, "server.loops": 2}), read_der(self.cert)
        cert, key = self.ca.issue(ADDRESS)
        with self.connect_tls(app) as earlier:
            shutil.copy(cert, self.cert)
            app.wait_for_log("keeping the old certificate", "does not match")
            self.assertEqual(self.get_peer_certificate(app), old)
            shutil.copy(key, self.key)
            wait_until(lambda: self.get_peer_certificate(app) == read_der(cert),
                       "the new certificate")
            earlier.sendall(WHO)
            self.assertIn(b"200 OK", read_to_end(earlier))

    def test_one_file_may_hold_both_as_windows_would_write_it(self):
        text = self.key.read_text() + "a remark\n" + self.cert.read_text()
        self.cert.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
        self.assert_works(self.start({"tls.key_file": ""}))

    def test_an_expired_one_is_warned_of(self):
        self.cert, self.key = self.ca.issue(ADDRESS, expired=True)
        self.start().wait_for_log("certificate has expired")

    def test_a_wrong_file_fails_startup_with_its_cause(self):
        locked, cut = self.key.with_name("locked"), self.key.with_name("cut")
        subprocess.run(["openssl", "pkey", "-in", self.key, "-aes128", "-passout", "pass:secret",
                        "-out", locked], check=True)
        cut.write_text(self.cert.read_text()[:200])
        for cert, key, cause in [(self.cert, self.ca.issue(ADDRESS)[1], "does not match"),
                                 (self.cert, locked, "encrypted"),
                                 (self.cert, self.cert, "no complete private key"),
                                 (self.key, self.key, "no certificate"),
                                 (cut, self.key, "truncated certificate"),
                                 (cut.with_name("absent"), self.key, "No such file"),
                                 (cut.parent, self.key, "is a directory"),
                                 ("", self.key, "one file for each")]:
            ended = subprocess.run(
                [BUILD / "tests/secure", "--server.port=0", f"--tls.cert_file={cert}",
                 f"--tls.key_file={key}"], capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
            self.assertEqual(ended.returncode, 2)
            self.assertIn(cause, ended.stderr)


class Clients(TlsTest):
    @staticmethod
    def get_certificate_flags(pair):
        return "--cert", pair[0], "--key", pair[1]

    def test_a_handler_reads_what_was_verified(self):
        app = self.start({"tls.client_ca_file": self.ca.file})
        pair = self.ca.issue("URI:spiffe://shop/billing,IP:::1")
        who = json.loads(self.curl(app, *self.get_certificate_flags(pair)).stdout)
        self.assertEqual([who["subject"], who["URI"], who["IP"], who["fingerprint"]],
                         [f"CN={pair[0].stem}", "spiffe://shop/billing", "::1",
                          hashlib.sha256(read_der(pair[0])).hexdigest()])

    def test_a_missing_foreign_or_expired_one_is_rejected(self):
        app = self.start({"tls.client_ca_file": self.ca.file, "log.level": "debug"})
        for options, cause in [((), "did not return a certificate"),
                               (self.get_certificate_flags(self.create_ca().issue(ADDRESS)),
                                "issuer"),
                               (self.get_certificate_flags(self.ca.issue(ADDRESS, expired=True)),
                                "expired")]:
            self.assertNotEqual(self.curl(app, *options).returncode, 0)
            app.wait_for_log("TLS handshake failed", cause)

    def test_an_optional_one_may_be_missing_but_not_foreign(self):
        app = self.start({"tls.client_ca_file": self.ca.file, "tls.client_certs": "optional"})
        self.assertNotIn("subject", json.loads(self.curl(app).stdout))
        foreign = self.get_certificate_flags(self.create_ca().issue(ADDRESS))
        self.assertNotEqual(self.curl(app, *foreign).returncode, 0)

    def test_a_route_that_is_open_to_any_site_cannot_be_made_to_act_with_one(self):
        app = self.start({"tls.client_ca_file": self.ca.file, "tls.client_certs": "optional"})
        form = "-d", "a=b", "-H", "Origin: https://other.test", "-w", "%{http_code}"
        for options, status in ((), "200"), (self.get_certificate_flags(self.ca.issue(ADDRESS)),
                                             "403"):
            self.assertEqual(self.curl(app, *form, *options, path="/open").stdout[-3:], status)

    def test_an_upstream_is_shown_ours(self):
        service = self.start({"tls.client_ca_file": self.ca.file})
        cert, key = self.ca.issue("DNS:caller.test")
        settings = {"upstream.service.url": f"https://127.0.0.1:{service.port}",
                    "upstream.service.ca_file": self.ca.file}
        with App("tests/secure", settings) as anonymous:
            self.assertEqual(anonymous.get("/ask").status, 502)
        with App("tests/secure", {**settings, "upstream.service.cert_file": cert,
                                  "upstream.service.key_file": key}) as caller:
            self.assertEqual(caller.get("/ask").json["DNS"], "caller.test")
