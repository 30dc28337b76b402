"""The PostgreSQL driver against a healthy server."""
import os
import shutil
from pathlib import Path

from certificates import CertificateAuthority
from harness import App, wait_until
from postgres_case import PID, PostgresTest, build_path
from resolver import Resolver


class Statements(PostgresTest):
    def test_columns_keep_their_types(self):
        self.start()
        self.assertEqual(
            self.query_rows("SELECT 9223372036854775807 a, 1.5::float8 b, 'NaN'::float8 c, 1.10 d, "
                            "true e, NULL::int f, '' g, '\\x410042'::bytea h, '[1]'::jsonb i, $1 j",
                            value="é'; --"),
            [{"a": 2**63 - 1, "b": 1.5, "c": "NaN", "d": "1.10", "e": True, "f": None, "g": "",
              "h": "QQBC", "i": [1], "j": "é'; --"}])

    def test_large_bytes_are_bound_intact(self):
        self.start({"server.max_body": "16M"})
        response = self.app.request("POST", build_path("run", sql="SELECT length($1::bytea) n"),
                                    b"\0\xff" * 4_000_000)
        self.assertEqual(response.json["rows"], [{"n": 8_000_000}])

    def test_errors_keep_the_connection(self):
        self.start()
        before = self.query_rows(PID)
        self.assertEqual(self.run_query("run", "INSERT INTO t VALUES (1), (2)")["changed"], 2)
        for sql, status, code in [("SELEC", "OW_FAILED", "42601"), ("SELEC", "OW_FAILED", "42601"),
                                  ("INSERT INTO t VALUES (1)", "OW_CONFLICT", "23505")]:
            result = self.run_query("run", sql)
            self.assertEqual((result["status"], result["code"], result["unknown"]),
                             (status, code, False))
        self.assertEqual(self.run_query("transaction", "INSERT INTO t VALUES (1)")["code"], "23505")
        self.query_rows("DO $$BEGIN RAISE WARNING 'not for stderr'; END$$")
        self.assertEqual(self.query_rows(PID), before)

    def test_arrays_and_timestamps_are_json_and_rfc_3339(self):
        self.server.run_sql("CREATE TYPE mood AS ENUM ('{sad}', 'ok'); CREATE DOMAIN age AS int")
        self.start()
        for expression, expected in [
            (r"""ARRAY['x', 'y z', NULL, 'NULL', '', 'a"\,{b}']""",
             ["x", "y z", None, "NULL", "", 'a"\\,{b}']),
            ("'{{1,2},{3,NULL}}'::int[]", [[1, 2], [3, None]]), ("'{}'::int[]", []),
            ("'[0:1]={t,f}'::bool[]", [True, False]), ("ARRAY[1.50]", ["1.50"]),
            (r"ARRAY['\x00ff'::bytea]", ["AP8="]), ("""ARRAY['{"a":[1]}'::jsonb]""", [{"a": [1]}]),
            ("ARRAY['ok'::mood]", ["ok"]), ("'{sad}'::mood", "{sad}"), ("ARRAY[3::age]", [3]),
            ("'{1}'::text", "{1}"), ("int4range(1, 3)", "[1,3)"),
            ("'2024-05-06 07:08:09+00'::timestamptz", "2024-05-06T07:08:09+00:00"),
            ("ARRAY['2024-05-06 07:08:09.25'::timestamp]", ["2024-05-06T07:08:09.25"]),
            ("'infinity'::timestamptz", "infinity"), ("'2024-05-06'::date", "2024-05-06"),
        ]:
            self.assertEqual(self.query_rows(f"SELECT {expression} v"), [{"v": expected}])
        self.assertEqual(
            self.run_steps("SET TimeZone = 'Asia/Kolkata'",
                           "SELECT '2024-05-06 00:00Z'::timestamptz",
                           "SELECT '1850-01-01 20:00:00.5Z'::timestamptz")[1:],
            ["2024-05-06T05:30:00+05:30", "1850-01-01T20:00:00.5+00:00"])

    def test_the_databases_encoding_and_date_style_change_no_value(self):
        self.server.run_sql("CREATE DATABASE legacy ENCODING LATIN1 TEMPLATE template0;"
                            "ALTER DATABASE legacy SET DateStyle = 'German'")
        self.start(url=self.server.url.removesuffix("postgres") + "legacy")
        self.assertEqual(self.query_rows("SELECT length($1) n, '2024-05-06'::date d", value="é"),
                         [{"n": 1, "d": "2024-05-06"}])
        self.query_rows("VACUUM pg_am")

    def test_no_bound_value_is_logged(self):
        self.server.run_sql("""CREATE FUNCTION complain(card text) RETURNS void LANGUAGE plpgsql AS
            $$BEGIN RAISE NOTICE '%', upper(card);
            RAISE unique_violation USING MESSAGE = card; END$$""")
        self.start({"log.level": "debug"})
        for sql, value in [("SELECT $1::int", 'x"hush'), ("SELECT to_tsquery($1)", "hush hush"),
                           ("SELECT complain($1)", "hush"), ("SELECT $1::int[]", "{1,hush}"),
                           ("SELECT $1::regclass", "HUSH"), ("SELECT to_date($1, 'MM')", "hush"),
                           ("SELECT current_setting($1)", "hush"),
                           ("SELECT $1::regtype", "a hush b")]:
            self.assertGreaterEqual(self.app.get(build_path("count", sql=sql, value=value)).status,
                                    400)
        self.assertEqual(self.run_query("run", "SELECT complain($1)", value="hush")["message"],
                         "hush")
        self.assertIn('column "absent" does not', self.run_query("run", "SELECT absent")["error"])
        self.app.wait_for_log("request failed", "syntax error in tsquery")
        self.app.stop()
        self.assertNotIn("hu", "".join(str(line.get(key)).lower() for line in self.app.logs
                                       for key in ("error", "text")))

    def test_what_would_corrupt_a_connection_is_rejected(self):
        self.start()
        for sql in "COPY t FROM STDIN", "COPY t TO STDOUT":
            self.assertEqual(self.run_query("run", sql)["status"], "OW_MISUSE")
        self.query_rows("INSERT INTO t VALUES (1)")
        self.assertEqual(self.server.run_sql("TABLE t"), "1")

    def test_statements_follow_a_change_of_schema(self):
        self.start()
        self.query_rows("INSERT INTO t VALUES (1)")
        for change, row in [("", {"n": 1}), ("ALTER TABLE t ADD m int", {"n": 1, "m": None}),
                            ("ALTER TABLE t ALTER n TYPE text", {"n": "1", "m": None})]:
            self.server.run_sql(change)
            self.assertEqual(self.query_rows("SELECT * FROM t WHERE n = $1", value=1), [row])

    def test_a_value_is_bound_as_the_columns_present_type(self):
        self.start()
        self.query_rows("INSERT INTO t VALUES ($1)", value="1")
        self.server.run_sql("ALTER TABLE t ALTER n TYPE text")
        self.query_rows("INSERT INTO t VALUES ($1)", value="00123")
        self.assertEqual(self.server.run_sql("TABLE t").split(), ["1", "00123"])

    def test_statements_that_need_their_own_transaction_run(self):
        self.server.run_sql("CREATE PROCEDURE twice() LANGUAGE plpgsql AS $$BEGIN "
                            "INSERT INTO t VALUES (1); COMMIT; INSERT INTO t VALUES (2); END$$")
        self.start()
        statements = ["VACUUM t", "CALL twice()", "CREATE INDEX CONCURRENTLY ON t (n)",
                      "DELETE FROM t"]
        self.assertEqual(self.run_steps(*statements, "SET work_mem = '5MB'", *statements),
                         [None] * 9)

    def test_an_endless_result_is_rejected(self):
        self.start(result_limit="1M")
        self.assertEqual(self.run_query("run", "SELECT generate_series(1, 1e12)")["status"],
                         "OW_REPLY_TOO_LARGE")
        self.query_rows(PID)

    def test_json_counts_as_what_it_takes_once_parsed(self):
        self.start(result_limit="1M")
        zeros = "to_jsonb(array_fill(0, ARRAY[100000]))"
        self.assertEqual(self.run_query("run", f"SELECT {zeros}")["status"], "OW_REPLY_TOO_LARGE")
        self.query_rows(f"SELECT to_jsonb({zeros}::text)")

    def test_a_file_of_libpqs_that_hangs_does_not_stop_the_loop(self):
        service = self.server.directory / "services"
        os.mkfifo(service)
        self.addCleanup(service.unlink)
        settings = {"database.main.url": self.server.url + "?service=shop"}
        with App("tests/postgres", settings, env={"PGSERVICEFILE": service}) as app:
            waiting = self.threads.submit(app.get, build_path("count", sql="SELECT 1"))
            with open(service, "w") as pipe:  # opens once libpq reads it
                self.assertEqual(app.get("/plaintext").status, 200)
                pipe.write("[shop]\n")
            self.assertEqual(waiting.result().json, 1)

    def test_a_unix_socket(self):
        self.start(url=f"postgresql://postgres@:{self.server.port}/?host={self.server.directory}")
        self.assertEqual(self.query_rows("SELECT inet_client_addr() a"), [{"a": None}])

    def test_a_bad_url_is_reported_without_its_password(self):
        app = App("tests/postgres", {"database.main.url": "postgresql://u:secret@a:1,b:0/"},
                  listening=False)
        self.assertNotEqual(app.wait(), 0)
        self.assertIn("must have a port", "".join(app.stray_output))
        self.assertNotIn("secret", "".join(app.stray_output))

    def test_a_remote_host_is_verified_by_its_name_unless_sslmode_is_given(self):
        ca, resolver = CertificateAuthority(), Resolver()
        self.addCleanup(ca.close)
        self.addCleanup(resolver.close)
        resolver.names = {"db.test": ["127.0.0.1"], "other.test": ["127.0.0.1"]}
        settings = {"dns.servers": resolver.address}
        named_url = self.server.url.replace("127.0.0.1", "db.test")
        self.start(settings, url=named_url)
        self.assertIn("sslmode=disable", self.run_query("run", PID)["error"])
        self.start(settings, url=named_url + "?sslmode=prefer")
        self.query_rows(PID)

        for source, name in zip(ca.issue("DNS:db.test"), ["server.crt", "server.key"]):
            copy = Path(shutil.copy(source, self.server.directory / "data" / name))
            copy.chmod(0o600)
            self.server.chown_to_server(copy)
        self.server.run_sql("ALTER SYSTEM SET ssl = on; SELECT pg_reload_conf()")
        wait_until(lambda: self.server.run_sql("SHOW ssl") == "on", "TLS")
        self.start(settings, url=named_url)
        self.assertIn("sslrootcert", self.run_query("run", PID)["error"])
        with App("tests/postgres", {**settings, "database.main.url": named_url},
                 env={"SSL_CERT_FILE": ca.file}) as app:
            self.assertEqual(app.get(build_path("count", sql=PID)).json, 1)
        for host, status in ("other.test", "OW_CONNECT_FAILED"), ("db.test", "OW_OK"):
            self.start({"dns.servers": resolver.address},
                       url=self.server.url.replace("127.0.0.1", host) +
                       f"?sslrootcert={ca.file}")
            self.assertEqual(self.run_query("run", "SELECT repeat('x', 300000)")["status"], status)

    def test_reads_share_one_transaction_that_cannot_write(self):
        self.start()
        times = self.run_query("shared", ["SELECT now()"] * 10)
        self.assertEqual(len(set(times)), 1)
        self.assertEqual(self.run_query("shared",
                                        "SELECT current_setting('transaction_read_only')"), ["on"])
        self.query_rows("INSERT INTO t VALUES (1)")

    def test_a_transaction_is_serializable_only_when_requested(self):
        self.start()
        check = "SELECT 1 / (current_setting('transaction_isolation') = 'serializable')::int"
        self.assertEqual(self.run_query("transaction", check, serializable=1)["status"], "OW_OK")
        self.assertEqual(self.run_query("transaction", check)["status"], "OW_FAILED")

    def test_a_batched_querys_error_fails_no_other_request(self):
        self.start()
        self.assertEqual(
            self.run_query("shared", ["SELECT 1", "SELECT 1/0", "SELECT 2", "SELECT x",
                                      "SELECT 2"] * 20), [1, "OW_FAILED", 2, "OW_FAILED", 2] * 20)

    def test_a_batched_querys_deadline_fails_no_other_request(self):
        self.start()
        before = self.query_rows(PID)
        self.assertEqual(
            self.app.get(build_path("shared", timed="SELECT pg_sleep(60)", sql="SELECT 1")).json,
            ["OW_TIMEOUT", 1])
        self.assertEqual(self.run_query("shared", "SELECT 1 FROM pg_sleep(0.3)", timed="SELECT 2"),
                         [1, "OW_TIMEOUT"])
        self.assertEqual(self.query_rows(PID), before)
