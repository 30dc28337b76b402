"""As test_faults_server, for SQLite, PostgreSQL and Redis."""
import itertools
import sqlite3
import unittest
from contextlib import closing

from faults import Fault, FaultTest, make_exchange, summarize_response
from postgres import PROGRAMS, Postgres
from raw_http import SANITIZED
from redis_server import Redis

SCHEMA = ("CREATE TABLE item (n int PRIMARY KEY, name text); "
          "INSERT INTO item VALUES (1, 'one'), (2, NULL), (3, '');")
ROWS = b'[{"n":1,"name":"one"},{"n":2,"name":null}]'


class Statements:
    def test_a_read(self):
        self.sweep(make_exchange("GET", "/sql/read"), ROWS)

    def test_a_transaction(self):
        names = map(str, itertools.count())

        def exchange(app):
            name = next(names)
            *head, body = summarize_response(app.request("POST", "/sql/write", name.zfill(6)))
            return *head, body.replace(name.zfill(6).encode(), b"NAME")
        self.sweep(exchange, b'[{"name":"NAME"}]')

    def test_a_cursor(self):
        self.sweep(make_exchange("GET", "/sql/stream"), b'{"n":1}{"n":2}{"n":3}')


class Sqlite(Statements, FaultTest):
    kept = 7  # the file and its log for a writer, a reader and a cursor, and their shared memory

    def setUp(self):
        super().setUp()
        with closing(sqlite3.connect(self.directory / "db")) as db:
            db.executescript(SCHEMA)
        self.env["OUTWAIT_DATABASE_MAIN_URL"] = f"sqlite:{self.directory}/db"
        self.settings["database.main.readers"] = 1

    @unittest.skipIf(SANITIZED, "a sanitizer's process starts slowly")
    def test_opening_the_file(self):
        self.sweep(make_exchange("POST", "/sql/write", "x"), b'[{"name":"x"}]', [Fault.CALL],
                   cold=True)


@unittest.skipUnless(PROGRAMS, "install postgresql")
class Postgresql(Statements, FaultTest):
    kept = 2

    @classmethod
    def setUpClass(cls):
        cls.server = cls.enterClassContext(Postgres())
        cls.server.run_sql(SCHEMA)

    def setUp(self):
        super().setUp()
        self.env["OUTWAIT_DATABASE_MAIN_URL"] = self.server.url
        self.settings["database.main.limit"] = 1

    def test_a_new_connection(self):
        self.settings["database.main.idle_ms"] = 1
        self.kept = 0
        self.sweep(make_exchange("GET", "/sql/read"), ROWS)


class Commands(FaultTest):
    kept = 1
    RESPONSE = b'["OK",["value",null],"words"]'

    def setUp(self):
        super().setUp()
        self.redis = self.enterContext(closing(Redis()))
        self.env["OUTWAIT_REDIS_MAIN_URL"] = self.redis.url + "/1"

    def test_commands(self):
        self.sweep(make_exchange("GET", "/redis"), self.RESPONSE)

    def test_a_new_connection(self):
        def exchange(app):
            try:
                return summarize_response(app.get("/redis"))
            finally:
                self.redis.drop_clients()
        self.kept = 0
        self.sweep(exchange, self.RESPONSE)
