"""Queries whose last result had many rows, and whose next is therefore fetched in bulk."""
from postgres_case import PID, PostgresTest

SERIES = "SELECT generate_series(1, $1::bigint) n"


class BulkTest(PostgresTest):
    def prime_statement(self, sql):
        """Returns the connection's process, which the results so far have not replaced."""
        before = self.query_rows(PID)
        self.assertEqual(self.query_rows(sql, value=1000), self.query_rows(sql, value=1000))
        self.assertEqual(self.query_rows(PID), before)
        return before

    def test_results_of_any_modest_size_come_on_the_same_connection(self):
        self.start()
        before = self.prime_statement(SERIES)
        for count in 20000, 1000, 0, 1000, 1, 5000:
            self.assertEqual(self.query_rows(SERIES, value=count),
                             [{"n": n} for n in range(1, count + 1)])
        self.assertEqual(self.query_rows(PID), before)

    def test_one_that_has_grown_takes_effect_once(self):
        self.server.run_sql("CREATE OR REPLACE FUNCTION noted(count int) RETURNS SETOF text AS $$ "
                            "INSERT INTO t SELECT count WHERE count > 1000; "
                            "SELECT repeat('x', count / 100) FROM generate_series(1, count) "
                            "$$ LANGUAGE sql")
        self.start(result_limit="8M")
        before = self.prime_statement("SELECT noted($1)")
        self.assertEqual(len(self.query_rows("SELECT noted($1)", value=14000)), 14000)
        self.assertEqual(self.query_rows(PID), before)
        self.assertEqual(self.server.run_sql("SELECT count(*) FROM t"), "1")

    def test_one_that_has_become_endless_is_rejected(self):
        self.start(result_limit="4M")
        self.prime_statement(SERIES)
        self.assertEqual(self.run_query("run", SERIES, value=10**12)["status"],
                         "OW_REPLY_TOO_LARGE")
        self.query_rows(PID)

    def test_an_error_midway_leaves_the_connection_synchronized(self):
        sql = "SELECT 1 / (n - 1500) FROM generate_series(1, $1::int) n"
        self.start()
        before = self.prime_statement(sql)
        self.assertEqual(self.run_query("run", sql, value=2000)["code"], "22012")
        self.assertEqual(len(self.query_rows(sql, value=1400)), 1400)
        self.assertEqual(self.query_rows(PID), before)

    def test_a_deadline_cancels_it_on_the_server(self):
        sql = ("SELECT n, CASE n WHEN 1500 THEN pg_sleep(60) END s "
               "FROM generate_series(1, $1::int) n")
        self.start()
        self.prime_statement(sql)
        self.assertEqual(self.run_query("run", sql, value=2000, timeout_ms=200)["status"],
                         "OW_TIMEOUT")
        self.await_sleepers(0)
        self.assertEqual(len(self.query_rows(sql, value=1400)), 1400)

    def test_a_change_of_schema_shows_in_its_next_result(self):
        sql = "SELECT * FROM generate_series(1, $1::int) i LEFT JOIN t ON false"
        self.start()
        before = self.prime_statement(sql)
        self.server.run_sql("ALTER TABLE t ADD m int")
        self.assertEqual(self.query_rows(sql, value=1), [{"i": 1, "n": None, "m": None}])
        self.assertEqual(self.query_rows(PID), before)

    def test_a_commit_that_fails_after_the_rows_have_come_fails_the_read(self):
        self.server.run_sql("CREATE OR REPLACE FUNCTION twice(count int) RETURNS SETOF int AS $$ "
                            "INSERT INTO t SELECT 1 FROM generate_series(1001, count); "
                            "SELECT generate_series(1, count) $$ LANGUAGE sql")
        self.start()
        before = self.prime_statement("SELECT twice($1)")
        self.assertEqual(self.run_query("run", "SELECT twice($1)", value=1002)["code"], "23505")
        self.assertEqual(self.query_rows(PID), before)

    def test_one_whose_backend_is_ended_midway_is_not_run_again(self):
        self.server.run_sql("CREATE SEQUENCE tries")
        sql = ("SELECT n, CASE WHEN n <> 1500 THEN false WHEN nextval('tries') = 1 THEN "
               "pg_terminate_backend(pg_backend_pid()) END FROM generate_series(1, $1::int) n")
        self.start()
        before = self.prime_statement(sql)
        result = self.run_query("run", sql, value=2000)
        self.assertEqual((result["status"], result["unknown"]), ("OW_DISCONNECTED", True))
        self.assertNotEqual(self.query_rows(PID), before)
        self.assertEqual(self.server.run_sql("SELECT last_value FROM tries"), "1")
