"""Which file a path leads to, and which it never does."""
import os
import socket

from files import LARGE, SMALL, FilesTest
from harness import App


class Names(FilesTest):
    def test_every_kind_of_handler_sends_small_and_large_files(self):
        for mode in ("assets/", "action?name=", "blocking?name=", "pair?name=", "hook?name="):
            for name, content in (("small.txt", SMALL), ("large.bin", LARGE)):
                with self.subTest(way=mode, name=name):
                    path = f"/{mode}{name}"
                    whole = self.send_request(path)
                    self.assert_response(whole, 200, content)
                    self.assert_response(self.send_request(path, "Range: bytes=2-4"), 206,
                                         content[2:5])
                    self.assert_response(self.send_request(path, "Range: bytes=2-2"), 206,
                                         content[2:3])
                    self.assertEqual(self.send_request(path, "Range: bytes=999999-").status, 416)
                    self.assert_response(self.send_request(
                        path, f"If-None-Match: {whole.headers['etag']}"), 304, b"")
                    self.assertEqual(self.send_request(f"/{mode}missing").status, 404)

    def test_sizes_around_the_limit_of_a_small_file(self):
        for size in (0, 1, 16383, 16384, 16385):
            self.write_file(f"size{size}", LARGE[:size])
            self.assert_response(self.send_request(f"/size{size}"), 200, LARGE[:size])

    def test_the_type_comes_from_the_extension_and_is_not_sniffed(self):
        for name, expected in (("a.CSS", "text/css; charset=utf-8"), ("a.png", "image/png"),
                               ("a.html/b", "application/octet-stream")):
            self.write_file(name, b"x")
            headers = self.send_request(f"/{name}").headers
            self.assertEqual((headers["content-type"], headers["x-content-type-options"]),
                             (expected, "nosniff"))

    def test_cache_control_is_no_cache_unless_chosen(self):
        for path, expected in (("/small.txt", "no-cache"), ("/assets/small.txt", "max-age=60"),
                               ("/private?name=small.txt", "private")):
            self.assertEqual(self.app.get(path).headers.get_all("Cache-Control"), [expected])
        self.assertNotIn("cache-control", self.send_request("/assets/missing").headers)

    def test_names_in_any_script_are_decoded_once(self):
        self.write_file("é +%41.txt", b"odd")
        self.assert_response(self.send_request("/%C3%A9%20+%2541.txt"), 200, b"odd")

    def test_a_directory_gives_its_index_at_the_path_with_a_slash(self):
        self.write_file("index.html", b"top")
        self.write_file("docs/index.html", b"docs")
        self.write_file("bare/file", b"")
        for path, body in (("/", b"top"), ("/assets/", b"top"), ("/docs/", b"docs")):
            self.assert_response(self.send_request(path), 200, body)
        for path, location in (("/assets", "/assets/"), ("/docs?a=%20b", "/docs/?a=%20b"),
                               ("/embedded/sub", "/embedded/sub/")):
            response = self.send_request(path)
            self.assertEqual((response.status, response.headers["location"]), (301, location))
        for path in ("/bare", "/bare/", "/small.txt/"):
            self.assertEqual(self.send_request(path).status, 404)

    def test_the_redirect_never_leaves_the_site(self):
        self.write_file("example.test/index.html", b"")
        self.write_file("\\example.test/index.html", b"")
        for path in ("//example.test", "/%2Fexample.test"):
            self.assertEqual(self.send_request(path).status, 404)
        self.assertEqual(self.send_request("/\\example.test").headers["location"],
                         "/%5Cexample.test/")

    def test_hidden_files_are_rejected_but_well_known_is_served(self):
        for name in (".env", ".git/config", "a/.b", ".well-known/.c", ".well-known2/d"):
            self.write_file(name, b"secret")
            for path in (name, name.replace(".", "%2e"), f"action?name={name}"):
                self.assertEqual(self.send_request(f"/{path}").status, 404, path)
        self.write_file(".well-known/security.txt", b"hello")
        self.assert_response(self.send_request("/.well-known/security.txt"), 200, b"hello")

    def test_nothing_leads_out_of_the_directory(self):
        secret = self.outside / "secret"
        secret.write_bytes(b"secret")
        (self.root / "relative").symlink_to("../secret")
        (self.root / "absolute").symlink_to(secret)
        (self.root / "up").symlink_to("..")
        (self.root / "loop").symlink_to("loop")
        for name in ("../secret", "%2e%2e/secret", "..%2fsecret", "%252e%252e/secret", secret,
                     "relative", "absolute", "up/secret", "loop", "small.txt%00.png", "x" * 5000):
            for mode in ("/assets/", "/action?name="):
                self.assertIn(self.send_request(f"{mode}{name}").status, (400, 404),
                              f"{mode}{name}")

    def test_a_link_within_the_directory_is_followed(self):
        (self.root / "alias").symlink_to("small.txt")
        self.assert_response(self.send_request("/alias"), 200, SMALL)

    def test_only_regular_files_are_served(self):
        os.mkfifo(self.root / "fifo")
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(self.root / "socket"))
            self.assertEqual([self.send_request(path).status for path in ("/fifo", "/socket")],
                             [404, 404])

    def test_filters_guard_files_however_the_path_is_spelled(self):
        self.write_file("sub/locked/small.txt", b"guarded")
        self.assertEqual(self.send_request("/sub/locked/small.txt").status, 403)
        self.assert_response(self.send_request("/sub/locked/small.txt", "Key: sesame"), 200, SMALL)
        for path in ("/sub//locked/small.txt", "/sub/locked%2Fsmall.txt"):
            self.assertEqual(self.send_request(path).status, 404)

    def test_other_methods_are_not_allowed(self):
        self.assertEqual(self.send_request("/small.txt", method="DELETE").status, 405)

    def test_embedded_files_are_served_alike(self):
        response = self.send_request("/embedded/sub.css")
        self.assert_response(response, 200, b"b{}\n")
        tag = f"If-None-Match: {response.headers['etag']}"
        self.assertEqual(self.send_request("/embedded/sub.css", tag).status, 304)
        self.assert_response(self.send_request("/embedded/sub/", tag), 200, b"<h1>sub</h1>\n")
        self.assert_response(self.send_request("/embedded/sub.css", "Range: bytes=1-2"), 206, b"{}")
        self.assert_response(self.send_request("/embedded/empty.txt"), 200, b"")
        self.assertEqual(self.send_request("/embedded/missing").status, 404)

    def test_a_missing_directory_fails_startup(self):
        for directory in (self.outside / "missing", self.root / "small.txt"):
            app = App("tests/files", env={"FILES": directory}, listening=False)
            self.assertEqual(app.wait(), 2)
            self.assertIn(f'cannot open the directory "{directory}"', "".join(app.stray_output))
