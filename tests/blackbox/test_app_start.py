"""Startup: settings, errors in settings and routes, and hooks."""
import os
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import BUILD, TIMEOUT_SECONDS, App
from lifecycle import GatedApp


def run_to_exit(program, *flags, **env):
    """Runs a program that is expected to end by itself."""
    return subprocess.run([BUILD / program, "--server.port=0", *flags], env={**os.environ, **env},
                          capture_output=True, text=True, timeout=TIMEOUT_SECONDS)


class Settings(unittest.TestCase):
    def write_config(self, text):
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        path = Path(directory.name, "outwait.ini")
        path.write_text(text)
        return path

    def test_a_flag_overrides_the_environment_which_overrides_the_file(self):
        directory = self.write_config("[server]\nmax_body = 1\n").parent
        env = {"OUTWAIT_SERVER_MAX_BODY": 2}
        for limit, options in enumerate(
                [{}, {"env": env}, {"env": env, "settings": {"server.max_body": 3}}], 1):
            with App("probe", cwd=directory, **options) as app:
                self.assertEqual(app.request("POST", "/", bytes(limit)).status, 200)
                self.assertEqual(app.request("POST", "/", bytes(limit + 1)).status, 413)

    def test_help_lists_the_frameworks_settings_and_the_programs(self):
        result = run_to_exit("tests/lifecycle", "--help")
        self.assertEqual(result.returncode, 0)
        for text in ["--server.port", "--server.shutdown_ms", "What the first hook does"]:
            self.assertIn(text, result.stdout)

    def test_every_error_is_reported_with_its_location(self):
        path = self.write_config("[server]\nloops = many\n\nhost = a.test\n")
        result = run_to_exit("tests/lifecycle", f"--config={path}", "--server.prot=1")
        self.assertEqual(result.returncode, 2)
        for text in [f"{path}:2: server.loops", f"{path}:4: server.host", "test.gates",
                     "did you mean --server.port?"]:
            self.assertIn(text, result.stderr)

    def test_a_port_in_use_is_named(self):
        with socket.create_server(("127.0.0.1", 0)) as taken:
            port = taken.getsockname()[1]
            result = run_to_exit("probe", f"--server.port={port}")
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, f"cannot listen.*127.0.0.1:{port}.*already in use")

    def test_a_route_needs_no_options(self):
        with App("tests/site", env={"ROUTES": "GET /bare"}) as app:
            self.assertEqual(app.get("/bare").text, "literal")

    def test_every_bad_route_is_reported(self):
        errors = {
            "get /a": "the pattern must start with an uppercase method",
            "GET a": "the path must start with /",
            "GET /a?b": "the path must start with /, and have no query",
            "/a{b}": "a {parameter} must be a whole segment",
            "/a/{}": "a parameter name must consist of",
            "/{a}/{a}": "two parameters have the same name",
            "/{a...}/b": "a {parameter...} must come last",
            "".join(f"/{{p{i}}}" for i in range(17)): "a route has at most 16 parameters",
            "GET /items/{key}": 'it matches the same requests as "GET /items/{id}"',
        }
        result = run_to_exit("tests/site", ROUTES="\n".join(errors))
        self.assertEqual(result.returncode, 2)
        for pattern, error in errors.items():
            self.assertIn(f'route "{pattern}": {error}', result.stderr)


def get_hook_log(app):
    return [f"{line['message']} {line.get('hook', '')}".strip() for line in app.logs
            if "hook" in line or line["message"] in ["listening", "stopping"]]


class Hooks(unittest.TestCase):
    def test_hooks_run_in_order_before_listening_and_clean_up_last(self):
        with GatedApp(self) as app:
            pass
        self.assertEqual(get_hook_log(app), ["hook ran first", "hook ran second", "listening",
                                             "stopping", "cleaned up first"])

    def test_a_failing_hook_fails_startup(self):
        result = run_to_exit("tests/lifecycle", "--test.gates=none", "--test.hook=fail")
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, "(?s)cannot start.*the ledger is locked.*cleaned up")
        self.assertNotRegex(result.stderr, "listening|second")

    def test_a_missing_hook_is_reported(self):
        result = run_to_exit("tests/lifecycle", "--test.gates=none", "--test.hook=missing")
        self.assertEqual(result.returncode, 2)
        self.assertIn("ow_app_on_start needs a hook", result.stderr)

    def test_a_signal_cancels_a_waiting_hook(self):
        app = GatedApp(self, {"test.hook": "wait"}, listening=False)
        app.wait_for_log("waiting", "hook")
        app.stop()
        self.assertEqual(get_hook_log(app), ["hook ran first", "cleaned up first"])
