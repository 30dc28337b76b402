"""The dashboard in a real browser."""
import unittest

from browser import Browser
from demo import run_demo
from harness import wait_until
from observed import Observed
from upstream import build_response

MARKUP = '"><img><script>alert(1)'


class Dashboard(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)
        cls.browser.call("Runtime.enable")

    def tearDown(self):
        self.assertEqual(self.browser.get_events("Runtime.exceptionThrown"), [])

    def wait_for_text(self, selector, text):
        wait_until(lambda: any(text in each for each in self.browser.query_all(selector)),
                   f"{text!r} in {selector}")

    def test_it_shows_traffic_waits_and_failures_with_paths_as_text(self):
        with Observed(self, {"upstream.stock.limit": 7}) as app:
            self.browser.resize(360, 700, mobile=True)
            self.assertEqual(self.browser.open(app.url), 200)
            self.wait_for_text("#link", "live")
            app.get("/items/1")
            app.get(f"/fail/{MARKUP}?password=")
            app.begin_request(f"/tree/{MARKUP}")

            self.wait_for_text("#routes tr", "GET /items/{id}")
            self.wait_for_text("#routes .red", "100%")
            self.wait_for_text("#upstreams tr", "1 of 7")
            self.wait_for_text("#pools tr", "blocking")
            self.wait_for_text("#flight li li", "GET stock /hang")
            self.wait_for_text("#flight article", f"GET /tree/{MARKUP}")
            self.wait_for_text("#recent article", f"GET /fail/{MARKUP}")
            self.assertEqual(self.browser.query_all("main img"), [])
            self.assertEqual(len(self.browser.query_all(".chart:has(path)")), 8)
            self.assertNotRegex(self.browser.query_all("main", "innerHTML")[0],
                                "NaN|undefined|Infinity")
            self.assertEqual(self.browser.run("document.documentElement.scrollWidth"), 360)
            for sent in self.browser.get_events("Network.requestWillBeSent"):
                self.assertTrue(sent["request"]["url"].startswith(app.url + "/"), sent)

    def test_it_shows_the_demo_s_database(self):
        with run_demo() as demo:
            self.browser.open(demo.wait_for_log("diagnostics")["url"])
            self.wait_for_text("#pools tr", "store0 of 5")

    def test_it_shows_a_breaker_open(self):
        with Observed(self) as app:
            self.browser.open(app.url)
            self.wait_for_text("#upstreams .badge", "closed")
            app.stock.script["/stock/1"] = build_response(b"", "503 Unavailable")
            wait_until(lambda: app.get("/items/1")
                       and self.browser.query_all("#upstreams .badge.red"), "the breaker to open")
            self.wait_for_text("#recent .fall", "GET stock /stock/1")

    def test_it_reports_a_blocked_loop_follows_a_reload_and_notices_a_stop(self):
        with Observed(self, {"server.watchdog_ms": "off"}) as app:
            self.browser.open(app.url)
            self.wait_for_text("#link", "live")
            app.begin_request("/hold/loop")
            self.wait_for_text("#alerts", "in GET /hold/loop")
            app.release()
            app.reload()
            self.wait_for_text("#process", f"process {app.pid}")
        self.wait_for_text("#link", "not responding")
