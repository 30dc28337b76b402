"""The demo site in a real browser."""
import contextlib
import unittest

from browser import Browser
from demo import run_demo

REPORT_MS = 300  # the duration of each mock download


class DemoSite(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        stack = contextlib.ExitStack()
        cls.addClassCleanup(stack.close)
        cls.demo = stack.enter_context(run_demo())
        cls.browser = stack.enter_context(contextlib.closing(Browser()))
        cls.origin = f"http://127.0.0.1:{cls.demo.port}"

    def setUp(self):
        self.browser.resize(1000, 800)
        self.browser.call("Network.clearBrowserCookies")

    def open(self, path, status=200):
        self.assertEqual(self.browser.open(self.origin + path), status, path)

    def get_numbers(self, selector):
        return [float(text) for text in self.browser.query_all(selector)]

    def test_the_home_page_links_each_example_and_its_source(self):
        self.open("/")
        self.assertEqual(len(self.browser.query_all(".cards h2 a")), 7)
        for path in self.browser.query_all(".cards .source", "pathname"):
            self.open(path)
            self.assertIn('#include "demo.h"', self.browser.query_all("pre")[0])

    def test_every_page_is_styled_fits_a_phone_and_loads_nothing_from_outside(self):
        self.browser.resize(340, 700, mobile=True)
        self.open("/")
        for path in ["/", "/source/demo.c", *self.browser.query_all(".cards h2 a", "pathname")]:
            with self.subTest(path=path):
                self.open(path)
                self.assertEqual(self.browser.run("document.documentElement.scrollWidth"), 340)
                self.assertEqual(self.browser.run("getComputedStyle(document.body).display"),
                                 "flex")
                for sent in self.browser.get_events("Network.requestWillBeSent"):
                    self.assertTrue(sent["request"]["url"].startswith(self.origin + "/"), sent)

    def test_the_product_page_renders_without_its_optional_service(self):
        self.open("/products/2")
        self.assertEqual(self.browser.query_all("h1, #price, #stock"), ["Egg timer", "6.50", "140"])
        self.assertIn("not available", self.browser.query_all("#reviews")[0])

    def test_a_failure_shows_the_error_view_with_the_id_in_the_log(self):
        self.open("/products/3", 502)
        self.assertEqual(self.browser.query_all("h1"), ["502 Bad Gateway"])
        self.demo.wait_for_log("request failed", self.browser.query_all(".note code")[0])

    def test_only_the_blocking_download_holds_a_thread_while_it_waits(self):
        self.open("/download")
        length, blocked, total = self.get_numbers("#length, #blocked, #total")
        self.assertEqual(length, 40000)
        self.assertGreaterEqual(total - blocked, REPORT_MS - 1)
        self.assertEqual(self.browser.follow_link('a[href="/download/blocking"]'), 200)
        length, blocked = self.get_numbers("#length, #blocked")
        self.assertEqual(length, 40000)
        self.assertGreaterEqual(blocked, REPORT_MS)

    def test_serial_downloads_follow_one_another_and_parallel_ones_overlap(self):
        def bars():
            return zip(self.browser.query_all(".bar", "getBoundingClientRect().left"),
                       self.browser.query_all(".bar", "getBoundingClientRect().right"))
        self.open("/downloads/serial")
        first, second, third = self.get_numbers(".start")
        self.assertGreaterEqual(min(second - first, third - second), REPORT_MS - 1)
        (_, first_end), _, (third_start, _) = bars()
        self.assertGreater(third_start, first_end)
        self.open("/downloads/parallel")
        (_, first_end), _, (third_start, _) = bars()
        self.assertLess(third_start, first_end)

    def test_the_timeline_and_the_user_list_are_views(self):
        self.open("/timeline")
        self.assertEqual(self.browser.query_all(".feed .kind"), ["posts", "mentions", "messages"])
        self.assertIn("plenty <if> nothing", self.browser.query_all(".feed")[2])
        self.open("/users/list")
        self.assertEqual(self.browser.query_all("tbody td")[:2], ["1", "White Rabbit"])

    def test_the_form_keeps_text_in_any_script_through_its_errors_and_the_session(self):
        name = '"><b>Zoë 李 مرحبا 🙂'
        self.open("/signup")
        for field, text in {"name": name, "email": "zoe", "age": "many"}.items():
            self.browser.type(f"[name={field}]", text)
        self.browser.click("[name=news]")
        self.assertEqual(self.browser.follow_link("button"), 400)
        self.assertEqual(self.browser.query_all("input", "value"), [name, "zoe", "many", "on"])
        self.assertEqual(self.browser.query_all("[name=news]", "checked"), [True])
        self.assertEqual(self.browser.query_all(".error"),
                         ["This must be a whole number from 13 to 150."])

        self.browser.type("[name=age]", " 42 ")
        self.assertEqual(self.browser.follow_link("button"), 400)
        self.assertEqual(self.browser.query_all(".error"), ["This must have an @."])

        self.browser.type("[name=email]", "zoe@example.test")
        self.assertEqual(self.browser.follow_link("button"), 200)
        self.assertIn(f"Welcome, {name}.", self.browser.query_all("#welcome")[0])
        self.assertEqual(self.browser.run("document.cookie"), "")

    def test_another_sites_page_cannot_post_the_form(self):
        # Browsers send Sec-Fetch-Site to loopback, and only Origin to a plain http name.
        for target in (self.origin, f"http://shop.test:{self.demo.port}"):
            with self.subTest(target=target):
                self.browser.open(f"http://other.test:{self.demo.port}/signup")
                self.browser.run(f"document.forms[0].action = '{target}/signup'")
                self.assertEqual(self.browser.follow_link("button"), 403)
        self.browser.open(f"http://shop.test:{self.demo.port}/signup")
        self.assertEqual(self.browser.follow_link("button"), 400)
