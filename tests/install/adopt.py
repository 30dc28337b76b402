"""A new user's steps, in a temporary directory: install, create an application, serve it."""
import os
import re
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import BUILD, App

SYSTEM_LIBRARY_PATH = f"/usr/lib/{os.uname().machine}-linux-gnu:/usr/lib64"


def run(*command, cwd=None, env=None):
    """Returns the output of a command that must succeed."""
    done = subprocess.run([str(word) for word in command], cwd=cwd, text=True,
                          env={**os.environ, **(env or {})}, stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout}"
    return done.stdout


def install(prefix):
    run("cmake", "--install", BUILD, "--prefix", prefix)


def build(project, *options):
    run("cmake", "-B", "build", "-DCMAKE_C_FLAGS=-Werror", *options, cwd=project)
    run("cmake", "--build", "build", "--parallel", len(os.sched_getaffinity(0)), cwd=project)
    run("ctest", "--test-dir", "build", "--output-on-failure", "--no-tests=error", cwd=project)


def serve(program, project, **env):
    """The application is its own upstream, so its port must be known before it starts."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    return App(program, cwd=project, env=env, settings={
        "server.port": port, "server.loops": 2,
        "upstream.catalog.url": f"http://127.0.0.1:{port}/mock"})


class Case(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.directory = Path(scratch.name)

    def create_project(self, command, name):
        run(command, "new", name, cwd=self.directory)
        return self.directory / name

    def assert_serves_a_fan_out(self, program, project, **env):
        """It runs with the system's libraries, and none of the compiler's own."""
        env["LD_LIBRARY_PATH"] = SYSTEM_LIBRARY_PATH
        with serve(program, project, **env) as app:
            mapped = set(re.findall(r"/\S+\.so\S*", Path(f"/proc/{app.pid}/maps").read_text()))
            self.assertEqual({path for path in mapped if "/liboutwait" not in path
                              and not path.startswith(("/usr/lib", "/lib"))}, set())
            page = app.get("/products/1")
        self.assertEqual(page.status, 200)
        self.assertIn("<h1>Teapot</h1>", page.text)
        self.assertIn("12 are in stock", page.text)
