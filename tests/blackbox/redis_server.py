"""A real Redis server on loopback, which keeps nothing on disk."""
import socket
import subprocess
import tempfile

from harness import TIMEOUT_SECONDS, is_listening, wait_until
from postgres import find_free_port


class Redis:
    def __init__(self, *more_hosts):
        self._hosts = ["127.0.0.1", *more_hosts]
        self._directory = tempfile.TemporaryDirectory()
        self.port = find_free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.start()

    def start(self):
        self.process = subprocess.Popen(
            ["redis-server", "--bind", *self._hosts, "--port", str(self.port), "--save", "",
             "--dir", self._directory.name], stdout=subprocess.DEVNULL)
        wait_until(lambda: is_listening(self.port), "redis-server")

    def drop_clients(self):
        with socket.create_connection(("127.0.0.1", self.port), TIMEOUT_SECONDS) as sock:
            sock.sendall(b"CLIENT KILL TYPE normal\r\n")
            sock.recv(100)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self.kill()
        self._directory.cleanup()
