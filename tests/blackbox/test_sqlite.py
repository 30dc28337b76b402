"""SQLite from outside: the probe's routes, other processes, a crash, and the demo's file."""
import contextlib
import http.client
import sqlite3
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from demo import run_demo
from harness import ROOT, App, wait_until


class FileTest(unittest.TestCase):
    def setUp(self):
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.path = Path(directory.name) / "test.db"
        self.url = f"sqlite:{self.path}"

    def connect(self):
        return contextlib.closing(sqlite3.connect(self.path, isolation_level=None, timeout=20))

    def run_script(self, script):
        with self.connect() as db:
            db.executescript(script)


class ProbeTest(FileTest):
    def start_probe(self, url=None, **options):
        return App("probe", {"server.loops": 2}, {"DATABASE_URL": url or self.url}, **options)

    def test_rows_go_into_json_and_an_escaped_view(self):
        self.run_script("""
            CREATE TABLE world (id INTEGER PRIMARY KEY, randomnumber INTEGER);
            CREATE TABLE fortune (id INTEGER PRIMARY KEY, message TEXT);
            INSERT INTO world VALUES (7, 42);
            INSERT INTO fortune VALUES (1, 'フレーム'), (2, '<b>');""")
        with self.start_probe() as app:
            for path in ("/db?id=7", "/db?id=7&shared=1"):
                self.assertEqual(app.get(path).text, '{"id":7,"randomNumber":42}')
            self.assertEqual(app.get("/db?id=8").status, 404)
            self.assertIn("<tr><td>2</td><td>&lt;b&gt;</td></tr>"
                          "<tr><td>0</td><td>Additional fortune added at request time.</td></tr>"
                          "<tr><td>1</td><td>フレーム</td></tr>", app.get("/fortunes").text)

    def test_two_processes_write_one_new_file_and_never_see_a_lock(self):
        with self.start_probe() as one, self.start_probe() as two, ThreadPoolExecutor(16) as pool:
            def post(k):
                return (one, two)[k % 2].request("POST", "/notes", str(k)).status
            self.assertEqual(set(pool.map(post, range(120))), {201})
            self.assertEqual(sorted(map(int, one.get("/notes").json)), list(range(120)))

    def test_a_locked_file_times_writes_out_and_blocks_nothing_else(self):
        with self.start_probe() as app, self.connect() as other:
            self.assertEqual(app.request("POST", "/notes", "before").status, 201)
            other.execute("BEGIN IMMEDIATE")
            self.assertEqual(app.request("POST", "/notes?timeout_ms=100", "late").status, 504)
            self.assertEqual(app.get("/plaintext").status, 200)
            self.assertEqual(app.get("/notes").json, ["before"])
            other.execute("ROLLBACK")
            self.assertEqual(app.request("POST", "/notes", "after").status, 201)
            self.assertEqual(app.get("/notes").json, ["before", "after"])

    def test_every_acknowledged_row_is_there_after_kill_9(self):
        app, acknowledged = self.start_probe(), []

        def write(writer):
            with contextlib.suppress(OSError, http.client.HTTPException):
                for k in range(2000):
                    if app.request("POST", "/notes", f"{writer}.{k}").status == 201:
                        acknowledged.append(f"{writer}.{k}")

        with ThreadPoolExecutor(8) as pool:
            try:
                pool.map(write, range(8))
                wait_until(lambda: len(acknowledged) >= 100, "a hundred writes")
            finally:
                app.kill()
        with self.start_probe() as again:
            self.assertLessEqual(set(acknowledged), set(again.get("/notes").json))

    def test_a_file_that_cannot_be_opened_is_named_in_the_log(self):
        with self.start_probe(f"{self.url}/missing/x.db") as app:
            self.assertEqual(app.get("/db").status, 500)
            app.wait_for_log("request failed", f"cannot open {self.path}/missing/x.db")


class DemoTest(FileTest):
    def sign_up(self, app, email):
        return app.request("POST", "/signup", f"name=Zo%C3%AB&email={email}",
                           {"Content-Type": "application/x-www-form-urlencoded"})

    def get_startup_error(self, url):
        app = App("demo", {"database.store.url": url,
                           "config": ROOT / "examples/demo/outwait.ini"}, listening=False)
        self.assertNotEqual(app.wait(), 0)
        return f"{app.logs} {app.stray_output}"

    def test_a_sign_up_outlives_a_restart(self):
        for status in (303, 400):
            with run_demo({"database.store.url": self.url}) as app:
                self.assertEqual(self.sign_up(app, "zoe@example.org").status, status)
        with self.connect() as db:
            self.assertEqual(db.execute("SELECT * FROM member").fetchall(),
                             [("zoe@example.org", "Zoë", None, 0)])

    def test_a_database_of_format_1_opens(self):
        self.run_script((ROOT / "tests/data/demo_v1.sql").read_text())
        with run_demo({"database.store.url": self.url}) as app:
            self.assertEqual(app.get("/products/1").json["tip"], "Kept from format 1.")
            self.assertIn("already signed up", self.sign_up(app, "ADA@example.org").text)

    def test_a_newer_format_is_rejected_and_left_as_it_is(self):
        self.run_script("PRAGMA user_version = 99")
        self.assertIn("has format 99", self.get_startup_error(self.url))
        with self.connect() as db:
            self.assertEqual(db.execute("PRAGMA user_version").fetchone(), (99,))

    def test_a_url_with_no_engine_names_the_driver_to_add_and_hides_its_password(self):
        for url, advice in {"postgresql://me:hunter2@127.0.0.1/x": "ow_app_postgres(app)",
                            "mysql://me:hunter2@127.0.0.1/x": "must start with sqlite:",
                            "sqlite://me:hunter2@x": "must be like sqlite:"}.items():
            report = self.get_startup_error(url)
            self.assertIn(advice, report)
            self.assertNotIn("hunter2", report)
