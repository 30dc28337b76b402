"""The PostgreSQL driver behind PgBouncer in transaction mode."""
import subprocess

from harness import is_listening, wait_until
from postgres import ACCOUNT, find_free_port
from postgres_case import LOCKS, TENANT, PostgresTest, set_tenant
from relay import Relay


class Pooler(PostgresTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.server.run_sql("CREATE DATABASE legacy ENCODING LATIN1 TEMPLATE template0")
        port, directory = find_free_port(), cls.server.directory
        cls.url = f"postgresql://postgres@127.0.0.1:{port}/"
        cls.relay = cls.enterClassContext(Relay(cls.server.port))
        (directory / "users").write_text('"postgres" ""\n')
        (directory / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={cls.server.port}\n"
            f"relayed = host=127.0.0.1 port={cls.relay.port} dbname=postgres\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = trust\nauth_file = users\npool_mode = transaction\n"
            "default_pool_size = 2\n")
        pooler = cls.enterClassContext(subprocess.Popen(
            ["pgbouncer", "--quiet", "pgbouncer.ini"], cwd=directory, **ACCOUNT))
        cls.addClassCleanup(pooler.kill)
        wait_until(lambda: is_listening(port), "PgBouncer")

    def setUp(self):
        super().setUp()
        self.start(url=self.url + "postgres", limit=8)

    def test_each_statement_is_the_one_that_was_sent(self):
        self.server.run_sql("INSERT INTO t SELECT generate_series(1, 1000)")

        def run_client(index):
            for n in range(1 + index, 1001, 8):
                verb = "DELETE" if n % 3 == 0 else "SELECT n"
                result = self.run_query("run", f"{verb} FROM t WHERE n = $1", value=n)
                self.assertEqual((result["status"], result["changed"], result["rows"]),
                                 ("OW_OK", 0, [{"n": n}]) if n % 3 else ("OW_OK", 1, []))
        self.run_clients(run_client)
        self.assertEqual(self.server.run_sql("SELECT count(*), min(n % 3) FROM t"), "667|1")

    def test_transactions_batches_and_cursors_work(self):
        def run_client(index):
            for _ in range(10):
                self.assertEqual(self.run_steps(
                    ("begin", ""), ("tx", f"SET LOCAL app.tenant = '{index}'"), ("tx", TENANT),
                    ("end", "commit"), TENANT), [None, None, str(index), None, ""])
                self.assertEqual(self.run_query("shared", ["SELECT 1", "SELECT 1/0", "SELECT 2"]),
                                 [1, "OW_FAILED", 2])
                self.assertEqual(self.run_query("stream", "SELECT generate_series(1, 1500)"), 1500)
        self.run_clients(run_client)

    def test_a_request_keeps_its_session_state_and_its_locks(self):
        def run_client(index):
            for _ in range(15):
                self.assertEqual(
                    self.run_steps(set_tenant(f"t{index}"), "SELECT pg_advisory_lock(1)", LOCKS,
                                   ("begin", ""), ("tx", TENANT), ("end", "commit"),
                                   ("shared", TENANT)),
                    [f"t{index}", "", 1, None, f"t{index}", None, f"t{index}"])
                self.assertEqual(self.run_steps(TENANT), [""])
        self.run_clients(run_client)
        wait_until(lambda: self.server.run_sql(LOCKS) == "0", "the lock's release")

    def test_a_write_with_session_state_commits_by_itself_and_an_error_keeps_the_state(self):
        results = self.run_steps("SET app.tenant = 'a'", "INSERT INTO t VALUES (1)", "SELECT 1 / 0",
                                 TENANT, "INSERT INTO t VALUES (1)", TENANT)
        self.assertEqual((results[3], self.server.run_sql("TABLE t")), ("a", "1"))
        self.assertIn("duplicate key", results[4])  # at its commit, which releases the backend
        self.assertIn("session state was lost", results[5])

    def test_a_write_whose_response_the_pooler_lost_is_unknown(self):
        self.start(url=self.url + "relayed")
        self.query_rows("INSERT INTO t VALUES (1)")
        self.relay.drop_next_response()
        result = self.run_query("run", "INSERT INTO t VALUES (2)")
        self.assertEqual((result["status"], result["unknown"]), ("OW_DISCONNECTED", True))

    def test_text_stays_utf_8_in_a_database_of_another_encoding(self):
        self.start(url=self.url + "legacy")
        for _ in range(3):
            self.assertEqual(self.query_rows("SELECT length($1) n", value="é"), [{"n": 1}])
