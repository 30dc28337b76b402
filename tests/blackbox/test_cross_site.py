"""CSRF protection: cross-site requests from a browser are rejected by default."""
import unittest

from harness import App


class CrossSite(unittest.TestCase):
    def assert_statuses(self, app, cases, method="POST"):
        for headers, status in cases:
            with self.subTest(headers=headers):
                self.assertEqual(app.request(method, "/", b"x", headers).status, status)

    def test_a_client_that_is_not_a_browser_needs_no_token(self):
        with App("probe") as app:
            self.assert_statuses(app, [({}, 200)])

    def test_sec_fetch_site_decides_where_it_is_sent(self):
        with App("probe") as app:
            own = f"http://127.0.0.1:{app.port}"
            for method in ("POST", "PUT", "DELETE"):
                self.assert_statuses(app, [
                    ({"Sec-Fetch-Site": "same-origin"}, 200),
                    ({"Sec-Fetch-Site": "none"}, 200),
                    ({"Sec-Fetch-Site": "same-site"}, 403),
                    ({"Sec-Fetch-Site": "cross-site"}, 403),
                    ({"Sec-Fetch-Site": "cross-site", "Origin": own}, 403),
                ], method)

    def test_origin_decides_otherwise(self):
        with App("probe") as app:
            own = f"http://127.0.0.1:{app.port}"
            self.assert_statuses(app, [
                ({"Origin": own}, 200),
                ({"Origin": "https://Shop.test", "Host": "shop.test"}, 200),
                ({"Origin": "http://other.test"}, 403),
                ({"Origin": "http://127.0.0.1"}, 403),
                ({"Origin": own + ".other.test"}, 403),
                ({"Origin": "null"}, 403),
                ({"Origin": ""}, 403),
            ])

    def test_a_link_from_another_site_still_works(self):
        with App("probe") as app:
            self.assert_statuses(app, [({"Sec-Fetch-Site": "cross-site"}, 200)], "GET")

    def test_the_public_url_is_the_sites_own_behind_a_proxy(self):
        with App("probe", {"server.public_url": "https://Shop.test:443/"}) as app:
            self.assert_statuses(app, [
                ({"Origin": "https://shop.test"}, 200),
                ({"Origin": "http://shop.test", "Host": "shop.test"}, 403),
            ])

    def test_trusted_origins_may_post(self):
        with App("probe", {"server.trusted_origins": "https://a.test, https://b.test/"}) as app:
            self.assert_statuses(app, [
                ({"Origin": "https://b.test", "Sec-Fetch-Site": "cross-site"}, 200),
                ({"Origin": "http://b.test", "Sec-Fetch-Site": "cross-site"}, 403),
            ])

    def test_an_origin_with_a_path_fails_startup(self):
        app = App("probe", {"server.trusted_origins": "https://a.test/app"}, listening=False)
        self.assertEqual(app.wait(), 2)
        self.assertIn("must have no path", "".join(app.stray_output))
