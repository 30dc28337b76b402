"""Session state: a request sees its own, and never another's."""
from harness import wait_until
from postgres_case import LOCKS, PID, TENANT, PostgresTest, set_tenant
from relay import Relay

SCHEMA = """
    CREATE TABLE t (n int);
    CREATE FUNCTION enter(name text) RETURNS void LANGUAGE plpgsql
        AS $$BEGIN EXECUTE format('SET app.tenant = %L', name); END$$;
    CREATE FUNCTION "Sign In"(name text) RETURNS void LANGUAGE sql
        BEGIN ATOMIC SELECT enter(name); END;
    CREATE FUNCTION enter_locally() RETURNS text LANGUAGE sql
        AS $$SELECT set_config('app.tenant', 'local', true)$$;
    CREATE FUNCTION add(a int, b int) RETURNS int LANGUAGE sql AS 'SELECT a + b';
    CREATE FUNCTION charge() RETURNS int LANGUAGE sql AS 'INSERT INTO t VALUES (1) RETURNING n';
    CREATE VIEW entrance AS SELECT set_config('app.tenant', 'view', false);
    CREATE TABLE visit (name text) PARTITION BY LIST (name);
    CREATE TABLE other_visit PARTITION OF visit DEFAULT;
    CREATE FUNCTION on_visit() RETURNS trigger LANGUAGE plpgsql
        AS $$BEGIN PERFORM enter(NEW.name); RETURN NULL; END$$;
    CREATE TRIGGER visited AFTER INSERT ON other_visit FOR EACH ROW EXECUTE FUNCTION on_visit();
    CREATE ROLE shop LOGIN;
    CREATE TABLE account AS SELECT 't' || n AS tenant FROM generate_series(0, 7) n;
    ALTER TABLE account ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON account USING (tenant = current_setting('app.tenant', true));
    GRANT SELECT ON account TO shop;
"""


class SessionState(PostgresTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.server.run_sql(SCHEMA)

    def test_row_level_security_shows_each_client_its_own_rows(self):
        self.start({"server.loops": 2}, url=self.server.url.replace("postgres@", "shop@"), limit=4)
        visible = "SELECT string_agg(tenant, ',') FROM account"

        def run_client(index):
            setter = set_tenant(f"t{index}") if index % 2 else f"SELECT \"Sign In\"('t{index}')"
            for _ in range(25):
                self.assertEqual(self.run_steps(setter, visible, ("shared", visible))[1:],
                                 [f"t{index}"] * 2)
                self.assertEqual(self.run_steps(visible), [None])
        self.run_clients(run_client)

    def test_however_it_is_set_it_lasts_for_its_request_alone(self):
        self.start()
        for steps, expected in [
            (["SET app.tenant = 'a'"], "a"), ([("start", set_tenant("b"))], "b"),
            ([("child", "SELECT enter('c')")], "c"), (["TABLE entrance"], "view"),
            (["INSERT INTO visit VALUES ('d')"], "d"), ([("shared", "SELECT enter('e')")], "e"),
            ([("begin", ""), ("tx", set_tenant("f")), ("end", "commit")], "f"),
            ([set_tenant("g"), "SELECT 1 / 0", ("begin", ""), ("end", "rollback")], "g"),
        ]:
            self.assertEqual(self.run_steps(*steps, TENANT)[-1], expected)
            self.assertEqual(self.run_steps(TENANT), [""])
        self.assertEqual(self.run_steps("CREATE TEMP TABLE t AS SELECT 5", "TABLE t")[1], 5)
        self.assertEqual(self.query_rows("TABLE t"), [])

    def test_it_does_not_reach_the_other_reads_of_a_batch(self):
        self.start(limit=2)
        for _ in range(2):
            self.assertEqual(self.run_query("shared", ["SELECT enter_locally()", TENANT]),
                             ["local", ""])

    def test_a_lock_is_held_until_its_request_ends(self):
        self.start(limit=2)
        for steps in (["SELECT pg_advisory_lock(1)"],
                      [("begin", ""), ("tx", "SELECT pg_advisory_lock(1)"), ("end", "rollback")]):
            self.assertEqual(self.run_steps(*steps, LOCKS)[-1], 1)
            wait_until(lambda: self.server.run_sql(LOCKS) == "0", "the lock's release")

    def test_a_request_that_sets_none_holds_no_connection_while_it_waits(self):
        self.start(wait_ms=10000)
        waiting = self.threads.submit(
            self.run_steps, "INSERT INTO t VALUES (add(1, 2))", ("sleep", 1500))
        wait_until(lambda: self.server.run_sql("TABLE t"), "the insert")
        self.query_rows(PID)
        self.assertFalse(waiting.done())

    def test_the_reset_takes_no_round_trip_of_its_own(self):
        relay = self.enterContext(Relay(self.server.port))
        self.start(url=self.server.url.replace(str(self.server.port), str(relay.port)))
        self.query_rows("SELECT add(0, 0)")
        before = relay.request_count
        for n in range(10):
            self.assertEqual(self.query_rows(f"SELECT add({n}, 1)"), [{"add": n + 1}])
        self.assertEqual(relay.request_count - before, 10)

    def test_a_seed_does_not_outlast_its_request(self):
        self.start()
        values = set()
        for _ in range(2):
            self.query_rows("SELECT setseed(0.5)")
            values.update(self.run_steps("SELECT random()"))
        self.assertEqual(len(values), 2)

    def test_a_transaction_that_began_before_it_was_set_fails(self):
        self.start(limit=2)
        results = self.run_steps(("begin", ""), set_tenant("a"), ("tx", TENANT), ("end", ""))
        self.assertIn("set it before ow_sql_begin", results[2])

    def test_a_success_needs_the_commit_of_a_select_that_wrote_and_of_no_other(self):
        self.start()
        self.assertEqual(self.app.get("/steps?begin=&tx=SELECT+charge()").status, 500)
        self.assertEqual(self.app.get("/steps?begin=&tx=TABLE+visit+FOR+UPDATE").status, 200)
        self.assertEqual(self.server.run_sql("TABLE t"), "")
        self.assertEqual(self.app.get("/steps?start=SELECT+charge()").status, 200)
        self.assertEqual(self.server.run_sql("TABLE t"), "1")

    def test_statements_fail_once_it_is_lost(self):
        self.start()
        results = self.run_steps(set_tenant("a"), "SELECT pg_terminate_backend(pg_backend_pid())",
                                 TENANT)
        self.assertIn("session state was lost", results[2])
        self.query_rows(PID)

    def test_a_statement_behind_its_own_requests_transaction_names_the_cause(self):
        self.start(wait_ms=200)
        results = self.run_steps(set_tenant("a"), ("begin", ""), TENANT, ("end", "commit"), TENANT)
        self.assertIn("its own transaction or cursor", results[2])
        self.assertEqual(results[4], "a")

    def test_a_commit_that_is_cancelled_before_it_is_sent_leaves_no_open_transaction(self):
        self.start(limit=1)
        count = "SELECT count(*) FROM t WHERE n = 77"
        results = self.run_steps(("begin", ""), ("tx", "INSERT INTO t VALUES (77)"),
                                 ("cancel_commit", ""), count)
        self.assertEqual(results[3], 0)
        self.await_backends("state = 'idle in transaction'", 0)

    def test_statements_run_where_the_catalog_cannot_be_read(self):
        self.server.run_sql("REVOKE SELECT ON pg_proc FROM public")
        self.addCleanup(self.server.run_sql, "GRANT SELECT ON pg_proc TO public")
        self.start(url=self.server.url.replace("postgres@", "shop@"))
        self.assertEqual(self.run_query("transaction", PID)["status"], "OW_OK")
        self.assertEqual(self.run_steps(set_tenant("a"), TENANT), ["a", "a"])
        self.assertTrue(any("cannot read the PostgreSQL catalog" in line["message"]
                            for line in wait_until(lambda: self.app.logs[2:], "the warning")))
