"""A directory of static files, and the program that serves it."""
import random
import tempfile
from pathlib import Path

from harness import App
from raw_http import ServerTest, build_request

SMALL = b"0123456789"
LARGE = random.Random(1).randbytes(200_000)


class FilesTest(ServerTest):
    """`root` is served, and `outside` is its parent directory."""

    @classmethod
    def setUpClass(cls):
        directory = tempfile.TemporaryDirectory()
        cls.addClassCleanup(directory.cleanup)
        cls.outside = Path(directory.name)
        cls.root = cls.outside / "root"
        cls.write_file("small.txt", SMALL)
        cls.write_file("large.bin", LARGE)
        cls.app = App("tests/files", cls.settings, env={"FILES": cls.root})
        cls.addClassCleanup(cls.app.stop)

    @classmethod
    def write_file(cls, name, content):
        path = cls.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    def send_request(self, path, *headers, method="GET"):
        with self.connect() as conn:
            return conn.send_request(build_request(f"{method} {path}", *headers),
                                     bodiless=method == "HEAD")
