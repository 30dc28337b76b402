"""Shared fixtures for the streamed response tests, which drive tests/apps/pipes.c."""
import http.client

from calls import ClientTest
from streams import StreamTest


class PipeTest(ClientTest, StreamTest):
    def start(self, url, settings=None, **service):
        own = {f"upstream.service.{key}": value for key, value in {"url": url, **service}.items()}
        self.app = self.run_program("tests/pipes", {"server.loops": 1, **own, **(settings or {})})

    def assert_broken(self, response):
        self.assertRaises((http.client.IncompleteRead, ConnectionResetError), response.read)
