"""Shared fixtures for the cookie, session and authorization tests."""
import unittest

from harness import App

KEY = "a-key-for-the-tests-and-nothing-else"
TOKENS = ["first-token-0123456789", "c2Vjb25kLXRva2Vu+/=="]


def start_app(settings=None, **options):
    """A setting that is None is left out."""
    settings = {"session.keys": KEY, "api.tokens": ", ".join(TOKENS), **(settings or {})}
    return App("tests/sessions", {k: v for k, v in settings.items() if v is not None}, **options)


def get_set_cookies(response):
    return response.headers.get_all("Set-Cookie", [])


def get_cookie(response):
    """Returns NAME=VALUE of the only cookie that `response` sets."""
    (header,) = get_set_cookies(response)
    return header.split(";")[0]


class SessionsTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.app = start_app()
        cls.addClassCleanup(cls.app.stop)

    def get_startup_error(self, settings):
        """Returns the output of an application that fails to start with `settings`."""
        app = start_app(settings, listening=False)
        self.assertEqual(app.wait(), 2)
        return "".join(app.stray_output)
