"""Writes across a failover from a primary to its standby."""
import itertools
import time

from harness import wait_until
from postgres import Postgres, find_free_port
from postgres_case import PID, PostgresTest, set_tenant
from relay import Relay
from resolver import Resolver

PORT = "SELECT inet_server_port() AS port"


class PostgresFailover(PostgresTest):
    def setUp(self):
        super().setUp()
        self.standby = self.enterContext(Postgres(primary=self.server))

    def fail_over(self):
        self.standby.run_sql("SELECT pg_promote()")
        self.addCleanup(self.server.run_sql, "ALTER SYSTEM RESET ALL; SELECT pg_reload_conf()")
        self.server.run_sql("ALTER SYSTEM SET default_transaction_read_only = on;"
                            "SELECT pg_reload_conf()")
        wait_until(lambda: self.server.run_sql("SHOW transaction_read_only") == "on",
                   "the demotion")

    def fill_pool(self):
        self.run_clients(lambda _: self.query_rows("SELECT pg_sleep(0.1)"))

    def test_no_write_fails_when_one_address_moves_to_the_new_primary(self):
        relay = self.enterContext(Relay(self.server.port))
        self.start({"server.loops": 2}, limit=8,
                   url=self.server.url.replace(str(self.server.port), str(relay.port)))
        self.fill_pool()
        self.fail_over()
        relay.target_port = self.standby.port
        numbers = itertools.count()
        self.run_clients(lambda _: self.query_rows("INSERT INTO t VALUES ($1)",
                                                   value=next(numbers)))
        self.assertEqual(self.standby.run_sql("SELECT count(*) FROM t"), "8")

    def test_one_failed_transaction_moves_the_whole_pool_to_the_writable_host(self):
        resolver = Resolver()
        self.addCleanup(resolver.close)
        hosts = (f"absent.test,127.0.0.1:{find_free_port()},127.0.0.1:{self.standby.port},"
                 f"127.0.0.1:{self.server.port}")
        self.start({"dns.servers": resolver.address}, limit=8,
                   url=f"postgresql://postgres@{hosts}/?target_session_attrs=read-write")
        self.assertEqual(self.query_rows(PORT), [{"port": self.server.port}])
        self.fill_pool()
        self.fail_over()
        self.assertEqual(self.run_query("transaction", "INSERT INTO t VALUES (-1)")["code"],
                         "25006")
        self.run_clients(lambda n: self.assertEqual(
            self.run_query("transaction", f"INSERT INTO t VALUES ({n})")["status"], "OW_OK"))
        self.assertEqual(self.standby.run_sql("SELECT count(*) FROM t"), "8")

    def test_a_request_with_session_state_moves_the_pool_too(self):
        self.start(url=f"postgresql://postgres@127.0.0.1:{self.server.port},127.0.0.1:"
                       f"{self.standby.port}/?target_session_attrs=read-write")
        self.query_rows(PID)
        self.fail_over()
        steps = set_tenant("a"), "INSERT INTO t VALUES (1) RETURNING n"
        self.assertIn("read-only", self.run_steps(*steps)[1])
        self.assertEqual(self.run_steps(*steps), ["a", 1])

    def test_a_standby_is_preferred_until_it_stops(self):
        self.start(url=f"postgresql://postgres@127.0.0.1:{self.server.port},127.0.0.1:"
                       f"{self.standby.port}/?target_session_attrs=prefer-standby")
        self.assertEqual(self.query_rows(PORT), [{"port": self.standby.port}])
        self.standby.stop()
        self.assertEqual(self.run_query("shared", PORT), [self.server.port])

    def test_a_busy_connection_is_replaced_at_its_maximum_age(self):
        self.start(max_age_ms=300)
        start, first = time.monotonic(), self.query_rows(PID)
        wait_until(lambda: self.query_rows(PID) != first, "another connection")
        self.assertGreaterEqual(time.monotonic() - start, 0.3)
