"""HTTP/2 in a real browser."""
import contextlib
import random
import tempfile
import unittest
from pathlib import Path

from browser import Browser
from certificates import CertificateAuthority
from harness import App

SCRIPTS = 30


class Page(unittest.TestCase):
    def test_a_page_and_its_compressed_scripts_load_over_one_connection(self):
        directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        filler = random.Random(7).randbytes(50_000).hex()
        for number in range(SCRIPTS):
            (directory / f"{number}.js").write_text(f"total += '{filler}'.length")
        (directory / "page.html").write_text("<script>total = 0</script>" + "".join(
            f"<script src={number}.js></script>" for number in range(SCRIPTS)))
        ca = self.enterContext(contextlib.closing(CertificateAuthority()))
        settings = dict(zip(["tls.cert_file", "tls.key_file"], ca.issue("IP:127.0.0.1")))
        with (App("tests/gzip", {**settings},
                  env={"FOLDER": directory}) as app, contextlib.closing(Browser()) as browser):
            browser.call("Security.setIgnoreCertificateErrors", ignore=True)
            self.assertEqual(browser.open(f"https://127.0.0.1:{app.port}/files/page.html"), 200)
            self.assertEqual(browser.run("total"), SCRIPTS * len(filler))
            scripts = [each["response"] for each in browser.get_events("Network.responseReceived")
                       if each["type"] == "Script"]
        self.assertEqual({(each["protocol"], each["headers"]["content-encoding"],
                           each["connectionId"]) for each in scripts},
                         {("h2", "gzip", scripts[0]["connectionId"])})
