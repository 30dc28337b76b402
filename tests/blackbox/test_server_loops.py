"""Connections on several loops."""
import unittest

from lifecycle import GatedApp
from raw_http import build_request


class Loops(unittest.TestCase):
    def test_even_a_few_connections_are_spread_evenly(self):
        with GatedApp(self, {"server.loops": 4}) as app:
            conns = [app.open_connection(build_request("GET /thread")) for _ in range(8)]
            threads = [conn.read().body for conn in conns]
            self.assertEqual([threads.count(thread) for thread in threads], [2] * 8)
