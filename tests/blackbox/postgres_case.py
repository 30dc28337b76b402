"""Shared fixtures for the PostgreSQL tests: one server per class, and tests/apps/postgres.c."""
import unittest
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

from harness import BUILD, App, wait_until
from postgres import PROGRAMS, Postgres

OURS = "FROM pg_stat_activity WHERE application_name = 'outwait'"
PID = "SELECT pg_backend_pid() AS pid"
LOCKS = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND granted"
TENANT = "SELECT coalesce(current_setting('app.tenant', true), '')"


def set_tenant(name):
    return f"SELECT set_config('app.tenant', '{name}', false)"


def build_path(route, **query):
    return f"/{route}?{urlencode(query, doseq=True)}"


@unittest.skipUnless(PROGRAMS and (BUILD / "tests/postgres").exists(),
                     "install postgresql and libpq-dev")
class PostgresTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.server = cls.enterClassContext(Postgres())

    def setUp(self):
        self.server.run_sql("SET client_min_messages = error; DROP TABLE IF EXISTS t; "
                            "CREATE TABLE t (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
        self.threads = self.enterContext(ThreadPoolExecutor())

    def start(self, settings=None, **database):
        database = {"url": self.server.url, "limit": 1, **database}
        self.app = self.enterContext(App("tests/postgres", {
            **{f"database.main.{key}": value for key, value in database.items()},
            **(settings or {})}))

    def run_query(self, route, sql, **query):
        return self.app.get(build_path(route, sql=sql, **query)).json

    def query_rows(self, sql, **query):
        result = self.run_query("run", sql, **query)
        self.assertEqual(result["status"], "OW_OK", result)
        return result["rows"]

    def run_clients(self, run_client):
        """Calls run_client(index) on eight threads at once."""
        with ThreadPoolExecutor(8) as threads:
            list(threads.map(run_client, range(8)))

    def run_steps(self, *steps):
        """Each step is (kind, text), or the text of a statement; see run_steps in postgres.c."""
        pairs = [("sql", step) if isinstance(step, str) else step for step in steps]
        return self.app.get(f"/steps?{urlencode(pairs)}").json

    def await_backends(self, condition, count):
        wait_until(lambda: self.server.run_sql(f"SELECT count(*) {OURS} AND {condition}")
                   == str(count), f"{count} backends with {condition}")

    def await_sleepers(self, count):
        self.await_backends("wait_event = 'PgSleep'", count)

    def kill_backends(self):
        self.server.run_sql(f"SELECT pg_terminate_backend(pid) {OURS}")
