"""The examples, as a new user runs them."""
import json
import unittest

import nginx
from calls import ClientTest
from harness import ROOT, wait_until

SERVICES = ["catalog", "warehouse", "opinions"]


class Examples(ClientTest):
    def start_demo(self, url, settings=None, **service):
        own = {f"upstream.{name}.{key}": value
               for name in SERVICES for key, value in {"url": url, **service}.items()}
        self.app = self.run_program(
            "demo", {"config": ROOT / "examples/demo/outwait.ini", **own, **(settings or {})})

    def start_with_mocks(self):
        self.start_demo(f"http://127.0.0.1:{self.run_program('demo-services').port}")

    def wait_for_reviews(self):
        """Retries until the optional call meets its deadline, which it may miss under load."""
        def get_product():
            response = self.app.get("/products/1")
            return response.status == 200 and response.json["reviews"] and response
        return wait_until(get_product, "a product with its reviews")

    def test_hello_greets_by_name(self):
        self.assertEqual(self.run_program("hello").get("/hello/Zo%C3%AB").text, "Hello, Zoë!\n")

    def test_the_demo_merges_three_services_and_keeps_every_digit(self):
        self.start_with_mocks()
        self.assertIn("/products/1", self.app.get("/").text)
        self.assertEqual(
            self.wait_for_reviews().text,
            '{"item":{"id":"1","name":"Hourglass","price":24.90},"stock":{"available":12},'
            '"reviews":["Runs out exactly when it should."],"tip":"Keep it dry."}')

    def test_the_demo_does_without_slow_reviews(self):
        self.start_with_mocks()
        product = self.app.get("/products/2").json
        self.assertEqual((product["item"]["name"], product["reviews"]), ("Egg timer", None))

    def test_the_demo_handles_each_fault_as_its_home_page_describes(self):
        self.start_with_mocks()
        self.assertEqual([self.app.get(f"/products/{k}").status for k in (3, 4, 9)],
                         [502, 504, 404])
        self.app.wait_for_log("request failed", "GET warehouse /stock/3")
        self.app.wait_for_log("request failed", "GET warehouse /stock/4")

    @unittest.skipUnless(nginx.PROGRAM, "nginx is not installed")
    def test_the_demo_works_against_nginx_over_https_with_gzip(self):
        product = {"item": {"name": "Clock " * 20_000}, "stock": {"available": 1}, "reviews": ["a"],
                   "tip": "Keep it dry."}
        files = {"items/1": product["item"], "stock/1": product["stock"],
                 "reviews/1": product["reviews"]}
        ca = self.create_ca()
        server = self.close_on_cleanup(nginx.Nginx(
            {path: json.dumps(value) for path, value in files.items()}, *ca.issue("DNS:shop.test")))
        dns = self.start_resolver({"shop.test": ["127.0.0.1"]})
        self.start_demo(f"https://shop.test:{server.port}", {"dns.servers": dns.address},
                        ca_file=ca.file)
        for _ in range(3):
            self.assertEqual(self.wait_for_reviews().json, product)
        self.assertEqual(self.app.get("/products/9").status, 404)
        items = [facts for path, *facts in server.read_access_log() if path == "/items/1"]
        self.assertEqual({coding for _, coding in items}, {"gzip"})
        self.assertLess(len({connection for connection, _ in items}), len(items))
