"""Writes across a failover of Redis behind one address."""
import subprocess
import tempfile
import unittest
from contextlib import closing
from pathlib import Path

from harness import App
from redis_server import Redis
from relay import Relay


class RedisFailover(unittest.TestCase):
    def test_the_write_after_a_readonly_error_reaches_the_new_primary(self):
        old, new = (self.enterContext(closing(Redis())) for _ in range(2))
        relay = self.enterContext(Relay(old.port))
        directory = self.enterContext(tempfile.TemporaryDirectory())
        Path(directory, "page.html").touch()
        with App("tests/paths", {"test.folder": directory, "session.keys": "k" * 32},
                 env={"OUTWAIT_REDIS_MAIN_URL": f"redis://127.0.0.1:{relay.port}"}) as app:
            self.assertEqual(app.get("/redis").status, 200)
            subprocess.run(["redis-cli", "-p", str(old.port), "REPLICAOF", "127.0.0.1",
                            str(new.port)], check=True, stdout=subprocess.DEVNULL)
            relay.target_port = new.port
            self.assertEqual(app.get("/redis").status, 502)
            app.wait_for_log("request failed", "READONLY")
            self.assertEqual(app.get("/redis").status, 200)
