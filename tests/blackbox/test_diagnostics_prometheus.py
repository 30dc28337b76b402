"""The metrics, as Prometheus's own programs read them."""
import json
import re
import subprocess
import tempfile
import unittest
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from harness import wait_until
from observed import Observed, send_request


class Prometheus:
    """A server on loopback that scrapes `target`."""

    def __init__(self, case, target):
        directory = tempfile.TemporaryDirectory()
        case.addCleanup(directory.cleanup)
        config, log = Path(directory.name, "config.yml"), Path(directory.name, "log")
        config.write_text(json.dumps({"scrape_configs": [{
            "job_name": "app", "scrape_interval": "1s", "static_configs": [{"targets": [target]}]
        }]}))
        with log.open("w") as output:
            process = subprocess.Popen(
                ["prometheus", f"--config.file={config}",
                 f"--storage.tsdb.path={directory.name}/data",
                 "--web.listen-address=127.0.0.1:0"], stderr=output)
        case.addCleanup(process.wait)
        case.addCleanup(process.kill)
        self.address = wait_until(
            lambda: re.search(r'"Listening on" address=(\S+)\n', log.read_text()), "Prometheus")[1]

    def query(self, expression):
        """Waits for the expression to have a result, and returns its labels and value."""
        def get_results():
            response = send_request(f"//{self.address}",
                                    "/api/v1/query?" + urlencode({"query": expression}))
            return response.status == 200 and response.json["data"]["result"]
        [result] = wait_until(get_results, expression)
        return result["metric"], float(result["value"][1])


class RealPrometheus(unittest.TestCase):
    def test_promtool_accepts_the_metrics(self):
        with Observed(self, {"server.loops": 2}) as app:
            for path in ["/items/1", "/fail/x?password=", "/unknown"]:
                app.get(path)
            done = subprocess.run(["promtool", "check", "metrics"],
                                  input=app.get_diagnostics("/metrics").body, capture_output=True)
            self.assertEqual((done.returncode, done.stdout + done.stderr), (0, b""))

    def test_a_server_scrapes_them(self):
        with Observed(self) as app:
            for path in ["/items/1", "/items/2", "/sleep?ms=30", "/odd%22%5C%C3%A9"]:
                app.get(path)
            server = Prometheus(self, urlsplit(app.url).netloc)
            self.assertEqual(server.query("up")[1], 1)
            self.assertEqual(
                server.query('sum(outwait_requests_total{route="GET /items/{id}"})')[1], 2)
            self.assertGreater(server.query('histogram_quantile(0.5, outwait_request_duration_'
                                            'seconds_bucket{route="GET /sleep"})')[1], 0.025)
            labels, _ = server.query('outwait_requests_total{route=~".*odd.*",status="2xx"}')
            self.assertEqual(labels["route"], 'GET /odd"\\é')
