"""The PostgreSQL driver when requests are cancelled, and when the server fails."""
import os
import signal
import socket

from harness import wait_until
from postgres_case import PID, PostgresTest, build_path
from raw_http import RawConnection, build_request
from relay import Relay


class Faults(PostgresTest):
    def test_a_deadline_cancels_the_query_on_the_server(self):
        self.start()
        before = self.query_rows(PID)
        self.assertEqual(self.run_query("run", "SELECT pg_sleep(60)", timeout_ms=50)["status"],
                         "OW_TIMEOUT")
        self.assertEqual(self.query_rows(PID), before)
        self.await_sleepers(0)

    def test_a_late_cancel_does_not_affect_the_next_query(self):
        self.start()
        self.query_rows(PID)
        # Cancel requests go through the server's first process, so these wait while it is stopped.
        self.server.process.send_signal(signal.SIGSTOP)
        self.threads.submit(self.run_query, "run", "SELECT pg_sleep(0.1)", timeout_ms=30).result()
        following = self.threads.submit(self.query_rows, "SELECT 1 n FROM pg_sleep(0.5)")
        self.assertRaises(TimeoutError, following.result, 0.3)
        self.server.process.send_signal(signal.SIGCONT)
        self.assertEqual(following.result(), [{"n": 1}])

    def assert_no_transaction_is_left(self):
        self.query_rows("INSERT INTO t VALUES (2)")
        self.assertEqual(self.server.run_sql("TABLE t"), "2")
        self.await_backends("xact_start IS NOT NULL", 0)

    def test_cancelling_during_begin_leaves_no_transaction(self):
        self.start()
        pid = self.query_rows(PID)[0]["pid"]
        os.kill(pid, signal.SIGSTOP)
        result = self.run_query("transaction", "INSERT INTO t VALUES (1)", timeout_ms=50)
        os.kill(pid, signal.SIGCONT)
        self.assertEqual((result["status"], result["unknown"]), ("OW_TIMEOUT", False))
        self.assert_no_transaction_is_left()

    def test_disconnecting_mid_transaction_leaves_no_transaction(self):
        self.start()
        target = build_path("transaction", sql=["INSERT INTO t VALUES (1)", "SELECT pg_sleep(60)"])
        conn = RawConnection(self.app, build_request(f"GET {target}"))
        self.await_sleepers(1)
        conn.reset()
        self.assert_no_transaction_is_left()

    def test_the_pool_refills_after_a_restart(self):
        self.start()
        self.query_rows(PID)
        self.server.stop()
        self.assertEqual(self.run_query("run", PID)["status"], "OW_CONNECT_FAILED")
        self.server.start()
        self.query_rows("INSERT INTO t VALUES (1)")

    def test_the_urls_connect_timeout_is_kept(self):
        silent = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        self.start(url=f"postgresql://127.0.0.1:{silent.getsockname()[1]}/?connect_timeout=1",
                   wait_ms="off")
        self.assertEqual(self.run_query("run", PID, timeout_ms=8000)["status"], "OW_CONNECT_FAILED")

    def test_a_shared_read_survives_a_connection_that_died_unnoticed(self):
        self.start()
        pid = self.query_rows(PID)[0]["pid"]
        os.kill(pid, signal.SIGSTOP)
        os.kill(pid, signal.SIGTERM)
        read = self.threads.submit(self.run_query, "shared", PID)
        self.assertRaises(TimeoutError, read.result, 0.1)
        os.kill(pid, signal.SIGCONT)
        self.assertIsInstance(read.result()[0], int)
        self.assertNotEqual(read.result(), [pid])

    def test_a_select_that_may_have_committed_is_unknown_and_not_retried(self):
        self.server.run_sql("CREATE FUNCTION charge(cents int) RETURNS int LANGUAGE sql AS "
                            "'INSERT INTO t SELECT count(*) + cents FROM t RETURNING n'")
        relay = self.enterContext(Relay(self.server.port))
        self.start(url=self.server.url.replace(str(self.server.port), str(relay.port)))
        self.query_rows("SELECT charge(0)")
        relay.drop_next_response()
        result = self.run_query("run", "SELECT charge(100)")
        self.assertEqual((result["status"], result["unknown"]), ("OW_DISCONNECTED", True))
        wait_until(lambda: self.server.run_sql("TABLE t").split() == ["0", "101"], "one charge")
        self.query_rows("SELECT pg_sleep(0)")
        result = self.run_query("run", "SELECT pg_sleep(60)", timeout_ms=200)
        self.assertEqual((result["status"], result["unknown"]), ("OW_TIMEOUT", True))

    def test_a_procedure_that_fails_after_its_commit_runs_once(self):
        self.server.run_sql(
            "CREATE PROCEDURE pay(amount text) LANGUAGE plpgsql AS $$BEGIN "
            "INSERT INTO t SELECT count(*) FROM t; COMMIT; PERFORM amount::int; END$$")
        self.start()
        self.query_rows("CALL pay($1)", value="1")
        result = self.run_query("run", "CALL pay($1)", value="x")
        self.assertEqual((result["code"], result["unknown"]), ("22P02", True))
        self.assertEqual(self.server.run_sql("SELECT count(*) FROM t"), "2")

    def test_a_commit_that_is_aborted_is_unknown_and_not_retried(self):
        self.start()
        self.server.run_sql("""
            CREATE SEQUENCE commits;
            CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql
                AS $$BEGIN PERFORM nextval('commits'), pg_sleep(60); RETURN NULL; END$$;
            CREATE CONSTRAINT TRIGGER slow AFTER INSERT ON t INITIALLY DEFERRED
                FOR EACH ROW EXECUTE FUNCTION dawdle()""")
        for route in "transaction", "run":
            self.query_rows(PID)
            write = self.threads.submit(self.run_query, route, "INSERT INTO t VALUES (1)")
            self.await_sleepers(1)
            self.kill_backends()
            self.assertEqual((write.result()["status"], write.result()["unknown"]),
                             ("OW_DISCONNECTED", True))
            self.await_sleepers(0)
        self.assertEqual(self.server.run_sql("SELECT last_value FROM commits"), "2")

    def test_a_frozen_server_delays_no_deadline_no_other_route_and_no_shutdown(self):
        self.start(limit=2)
        self.query_rows(PID)
        self.server.suspend()
        self.addCleanup(self.server.resume)
        waiting = [self.threads.submit(self.run_query, "run", PID, timeout_ms=100)
                   for _ in range(4)]
        self.assertEqual([each.result(1.5)["status"] for each in waiting], ["OW_TIMEOUT"] * 4)
        self.assertEqual(self.threads.submit(self.app.get, "/plaintext").result(1).status, 200)
        self.app.stop()
