"""Shared fixtures for the streaming tests."""
import http.client
import subprocess
import unittest

from harness import TIMEOUT_SECONDS, App
from raw_http import SANITIZED, read_memory_bytes

MB = 1 << 20
JOINED = b"retry: 10\n\ndata: joined\n\n"


class StreamTest(unittest.TestCase):
    def start(self, settings=None):
        self.app = self.enterContext(App("tests/streams", settings))

    def start_curl(self, path, *options):
        """Starts curl with unbuffered output."""
        scheme = self.app.get_logs("listening")[-1]["url"].split("://")[0]
        return self.enterContext(subprocess.Popen(
            ["curl", "-q", "-sN", "--noproxy", "*", "-m", str(TIMEOUT_SECONDS), *options,
             f"{scheme}://127.0.0.1:{self.app.port}{path}"], stdout=subprocess.PIPE))

    def open_stream(self, path):
        """Returns a response whose headers have arrived."""
        connection = http.client.HTTPConnection(self.app.host, self.app.port,
                                                timeout=TIMEOUT_SECONDS)
        self.addCleanup(connection.close)
        connection.request("GET", path)
        return self.enterContext(connection.getresponse())

    def assert_reads(self, reader, data):
        self.assertEqual(reader.read(len(data)), data)

    def publish(self, topic, data, query=""):
        self.assertEqual(self.app.request("POST", f"/topics/{topic}?{query}", data).status, 204)

    def assert_peak_within(self, before, max_growth):
        if not SANITIZED:
            self.assertLess(read_memory_bytes(self.app, "VmHWM") - before, max_growth)
