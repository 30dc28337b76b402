"""Hand-built multipart bodies, and the application that receives them."""
import contextlib
import os
import random
import tempfile
import zlib
from pathlib import Path

from harness import App, wait_until
from raw_http import ServerTest, build_request

TYPE = "multipart/form-data; boundary=edge"
END = b"--edge--\r\n"
MB = 1024 * 1024


def make_random_bytes(size):
    return random.Random(size).randbytes(size)


def encode_part_head(name, filename=None):
    file = "" if filename is None else f'; filename="{filename}"'
    return f'--edge\r\nContent-Disposition: form-data; name="{name}"{file}\r\n\r\n'.encode()


def encode_part(name, content, filename=None):
    return encode_part_head(name, filename) + content + b"\r\n"


def encode_single_file(content):
    return encode_part("file", content, "f") + END


def describe_file(content, field="file", filename="f", media_type="application/octet-stream"):
    """Returns the entry that the application's `list` route gives for a file."""
    return f"{field}|{filename}|{media_type}|{len(content)}|{zlib.crc32(content)}"


def build_upload(path, body, *headers):
    return build_request(f"POST {path}", f"Content-Type: {TYPE}", *headers, body=body)


class UploadTest(ServerTest):
    """After each test, no temporary file may be open."""

    program = "tests/uploads"

    @classmethod
    def setUpClass(cls):
        directory = tempfile.TemporaryDirectory()
        cls.addClassCleanup(directory.cleanup)
        cls.root = Path(directory.name).resolve()
        cls.spool, cls.saved = cls.root / "spool", cls.root / "saved"
        cls.spool.mkdir()
        cls.saved.mkdir()
        cls.app = cls.start()
        cls.addClassCleanup(cls.app.stop)

    @classmethod
    def start(cls, settings=None):
        return App(cls.program, {"upload.folder": cls.spool, "test.folder": cls.saved,
                                 **cls.settings, **(settings or {})})

    def post(self, path, body, app=None):
        return (app or self.app).request("POST", path, body, {"Content-Type": TYPE})

    def count_spool_files(self, app=None):
        """Returns the number of open temporary files."""
        count = 0
        for link in Path(f"/proc/{(app or self.app).pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                count += os.readlink(link).startswith(str(self.spool))
        return count

    def await_release(self):
        wait_until(lambda: not self.count_spool_files(), "the temporary files to be closed")

    def tearDown(self):
        self.await_release()
        self.assertEqual(list(self.spool.iterdir()), [])
