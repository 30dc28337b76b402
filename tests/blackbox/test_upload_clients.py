"""Uploads as real clients send them, seen through the probe."""
import json
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import TIMEOUT_SECONDS
from raw_http import ServerTest, build_request, encode_chunks
from uploads import END, MB, TYPE, build_upload, encode_part, encode_single_file, make_random_bytes

FETCH = """
const form = new FormData();
form.append('say "hi"\\\\', "Grüße\\r\\n世界");
form.append("photo", new Blob([new Uint8Array(3 << 20)]), 'é "1".png');
form.append("photo", new Blob([]), "empty");
fetch(process.argv[1], {method: "POST", body: form}).then(r => r.text()).then(console.log);
"""


class Clients(ServerTest):
    def inspect_with(self, *command, **options):
        url = f"http://127.0.0.1:{self.app.port}/inspect"
        seen = json.loads(subprocess.run([*command, url], check=True, stdout=subprocess.PIPE,
                                         timeout=TIMEOUT_SECONDS, **options).stdout)
        return seen["form"], seen["files"]

    def test_curl(self):
        for size in 0, 10, 3 * MB:
            for extra in [], ["-H", "Transfer-Encoding: chunked"], ["-H", "Expect: 100-continue"]:
                with self.subTest(size=size,
                                  extra=extra), tempfile.TemporaryDirectory() as directory:
                    Path(directory, "data").write_bytes(make_random_bytes(size))
                    self.assertEqual(
                        self.inspect_with(
                            "curl", "-sS", "--noproxy", "*", *extra, "-F", 'a"b=Grüße', "-F",
                            r"f=@data;filename=C:\Users\me\日本.txt", "-F", "z=", cwd=directory),
                        ([['a"b', "Grüße"], ["z", ""]], [["f", "日本.txt", size]]))

    @unittest.skipUnless(shutil.which("node"), "needs Node")
    def test_fetch(self):
        self.assertEqual(self.inspect_with("node", "--no-warnings", "-e", FETCH),
                         ([['say "hi"\\', "Grüße\r\n世界"]],
                          [["photo", 'é "1".png', 3 * MB], ["photo", "empty", 0]]))

    def test_a_body_is_echoed_byte_for_byte(self):
        for size in 10, 3 * MB:
            body = b"preamble\r\n" + encode_single_file(make_random_bytes(size)) + b"epilogue"
            chunked = build_upload("/", b"", "Transfer-Encoding: chunked") + encode_chunks(body[:7],
                                                                                           body[7:])
            for request in build_upload("/", body), chunked:
                self.assertTrue(self.connect(request).read().body == body)

    def test_text_fields_bind_to_a_model(self):
        for size in 10, 3 * MB:
            body = encode_part("name", b"Ada") + encode_part("cv", make_random_bytes(size),
                                                             "cv") + encode_part("age", b"36") + END
            self.assertEqual(self.app.request("POST", "/bind", body, {"Content-Type": TYPE}).json,
                             {"name": "Ada", "age": 36, "member": False})

    def test_a_content_type_with_no_body_is_an_empty_form(self):
        self.assertEqual(self.app.get("/inspect", {"Content-Type": TYPE}).json["files"], [])

    def test_a_bad_body_is_rejected_whatever_its_size(self):
        for size in 10, 3 * MB:
            file = encode_part("file", make_random_bytes(size), "f")
            for request, reason in [
                    (build_upload("/inspect", file), b"ends before"),
                    (build_upload("/inspect", file + b"--edge\r\n\r\n\r\n" + END), b"Disposition"),
                    (build_upload("/inspect", file + encode_part("n" * 20000, b"") + END),
                     b"16 KiB"),
                    (build_upload("/inspect", file + encode_part("", b"") * 10000 + END),
                     b"10000 parts"),
                    (build_request("POST /inspect", "Content-Type: multipart/form-data",
                                   body=file + END), b"boundary")]:
                with self.subTest(size=size, reason=reason):
                    response = self.connect(request).read()
                    self.assertEqual(response.status, 400)
                    self.assertIn(reason, response.body)
