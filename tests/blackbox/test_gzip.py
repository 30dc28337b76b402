"""The gzip filter, checked with Python's decoder and with curl."""
import gzip
import random
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import App, wait_until
from raw_http import RawConnection, build_request, count_descriptors

TEXT = random.Random(7).randbytes(1_500_000).hex().encode()
GZIP = {"Accept-Encoding": "gzip"}


class Gzip(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        directory = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        (directory / "small.txt").write_bytes(TEXT[:5000])
        (directory / "large.txt").write_bytes(TEXT * 4)
        cls.app = cls.enterClassContext(App("tests/gzip", env={"FOLDER": directory}))

    def echo(self, body=TEXT[:2000], query="", **headers):
        headers = {"Content-Type": "text/plain", **GZIP,
                   **{name.replace("_", "-"): value for name, value in headers.items()}}
        response = self.app.request("POST", f"/echo?{query}", body, headers)
        compressed = response.headers["Content-Encoding"] == "gzip"
        self.assertEqual(gzip.decompress(response.body) if compressed else response.body, body)
        return compressed

    def request_file(self, name, method="GET", **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return self.app.request(method, f"/files/{name}", headers={**GZIP, **headers})

    def test_a_body_of_any_size_comes_back_intact(self):
        for size in [0, 1023, 1024, 1025, 4096, 65535, 65536, 65537, 131072, len(TEXT)]:
            self.assertEqual(self.echo(TEXT[:size]), size >= 1024, size)
        self.assertTrue(self.echo(random.Random(1).randbytes(300_000)))

    def test_only_a_client_that_accepts_it_gets_it(self):
        for accepted in ["GZIP", "br, gzip;q=0.001", "*", "deflate , gzip ; q=1.0"]:
            self.assertTrue(self.echo(Accept_Encoding=accepted), accepted)
        for refused in ["", "br", "gzip;q=0", "*, gzip; q=0.000", "*;q=0", "notgzip"]:
            self.assertFalse(self.echo(Accept_Encoding=refused), refused)

    def test_only_text_that_may_be_changed_is_compressed(self):
        for kind in ["text/html; charset=utf-8", "application/problem+JSON", "image/svg+xml"]:
            self.assertTrue(self.echo(Content_Type=kind), kind)
        for kind in ["image/png", "application/gzip", "text/event-stream"]:
            self.assertFalse(self.echo(Content_Type=kind), kind)
        self.assertFalse(self.echo(query="cache=public,No-Transform"))

    def test_another_site_cannot_measure_a_users_page(self):
        response = self.request_file("small.txt", Sec_Fetch_Site="cross-site", Cookie="a=b")
        self.assertEqual((response.body, response.headers["Vary"]),
                         (TEXT[:5000], "Accept-Encoding"))

    def test_files_keep_their_conditions_and_ranges(self):
        for name, content in [("small.txt", TEXT[:5000]), ("large.txt", TEXT * 4)]:
            response = self.request_file(name)
            self.assertEqual(gzip.decompress(response.body), content)
            tag = response.headers["ETag"]
            self.assertTrue(tag.startswith('W/"'))
            self.assertEqual(self.request_file(name, "HEAD").headers["Content-Encoding"], "gzip")
            again = self.request_file(name, If_None_Match=tag)
            self.assertEqual((again.status, again.headers["ETag"]), (304, tag))
            self.assertEqual(self.request_file(name, Range="bytes=0-1999").body, content[:2000])
            self.assertEqual(self.request_file(name, Range="bytes=0-1999", If_Range=tag).status,
                             200)

    def test_curl_decodes_a_large_file(self):
        url = f"http://{self.app.host}:{self.app.port}/files/large.txt"
        self.assertEqual(subprocess.check_output(["curl", "-sf", "--compressed", url]), TEXT * 4)

    def test_a_client_that_disconnects_midway_leaves_nothing_open(self):
        self.request_file("large.txt", "HEAD")
        before = count_descriptors(self.app)
        for _ in range(5):
            with RawConnection(self.app, build_request("GET /files/large.txt",
                                                       "Accept-Encoding: gzip")) as conn:
                conn.socket.recv(20_000)
        wait_until(lambda: count_descriptors(self.app) <= before, "the connections to close")
