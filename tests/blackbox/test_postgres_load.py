"""The PostgreSQL driver with many requests, and with many rows."""
import collections
import concurrent.futures
import contextlib
import http.client
import os
import resource
import selectors
import unittest

from harness import TIMEOUT_SECONDS, App, wait_until
from postgres_case import OURS, PID, PostgresTest, build_path
from raw_http import build_request, read_memory_bytes

MEASURABLE = not os.environ.get("SANITIZE")


def build_series_query(rows):
    return f"SELECT generate_series(1, {rows}), repeat('x', 200)"


def build_wait_statement(query):
    return f"DO $$BEGIN WHILE NOT EXISTS ({query}) LOOP PERFORM pg_sleep(0.01); END LOOP; END$$"


class Load(PostgresTest):
    def test_a_slow_server_sees_only_the_limit_and_the_excess_gets_503(self):
        total, limit, queue = 5000 if MEASURABLE else 500, 4, 200
        maximum = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (maximum, maximum))
        self.start({"server.loops": 3}, limit=limit, queue=queue, wait_ms="off")
        request = build_request("GET " + build_path("count", sql=build_wait_statement("TABLE t")))
        waiting = self.enterContext(selectors.DefaultSelector())
        for _ in range(total):
            sock = self.enterContext(self.app.connect())
            sock.sendall(request)
            waiting.register(sock, selectors.EVENT_READ)
        statuses = collections.Counter()

        def collect(count):
            while statuses.total() < count:
                ready = waiting.select(TIMEOUT_SECONDS)
                self.assertTrue(ready, statuses)
                for key, _ in ready:
                    statuses[int(key.fileobj.recv(4096).split()[1])] += 1
                    waiting.unregister(key.fileobj)

        collect(total - limit - queue)
        self.await_backends("true", limit)
        backends = self.server.run_sql(f"SELECT pid {OURS} ORDER BY pid")
        self.server.run_sql("INSERT INTO t VALUES (1)")
        collect(total)
        self.assertEqual(statuses, {200: limit + queue, 503: total - limit - queue})
        self.assertEqual(self.server.run_sql(f"SELECT pid {OURS} ORDER BY pid"), backends)

    def test_every_acknowledged_row_is_there_after_kill_9(self):
        app, acknowledged = App("tests/postgres", {"database.main.url": self.server.url}), []

        def write(writer):
            route = "transaction" if writer % 2 else "run"
            with contextlib.suppress(OSError, http.client.HTTPException):
                for n in range(writer, 8000, 4):
                    response = app.get(build_path(route, sql=f"INSERT INTO t VALUES ({n})"))
                    if response.json["status"] == "OW_OK":
                        acknowledged.append(str(n))

        try:
            writers = [self.threads.submit(write, writer) for writer in range(4)]
            wait_until(lambda: len(acknowledged) >= 200, "two hundred writes")
        finally:
            app.kill()
        concurrent.futures.wait(writers)
        self.assertLessEqual(set(acknowledged), set(self.server.run_sql("TABLE t").split()))

    def test_every_acknowledged_row_is_there_after_kill_9_of_the_server(self):
        limit, acknowledged = 4, []
        self.start(limit=limit)

        def write(writer):
            route = "transaction" if writer % 2 else "run"
            for n in range(writer, 400_000, 8):
                result = self.run_query(route, f"INSERT INTO t VALUES ({n})")
                if result["status"] != "OW_OK":
                    return str(n), result
                acknowledged.append(str(n))
            raise AssertionError("no write failed")

        threads = self.enterContext(concurrent.futures.ThreadPoolExecutor(8))
        writers = [threads.submit(write, writer) for writer in range(8)]
        try:
            wait_until(lambda: len(acknowledged) >= 200, "two hundred writes")
        finally:
            self.server.kill()
            concurrent.futures.wait(writers)
            self.server.start()
        self.assertIn("automatic recovery", self.server.read_log())
        failed = dict(writer.result() for writer in writers)
        self.assertLessEqual({result["status"] for result in failed.values()},
                             {"OW_DISCONNECTED", "OW_CONNECT_FAILED"})
        unknown = {n for n, result in failed.items() if result["unknown"]}
        self.assertEqual(set(self.server.run_sql("TABLE t").split()) - unknown, set(acknowledged))

        waiting = [threads.submit(self.query_rows,
                                  build_wait_statement("TABLE t INTERSECT SELECT -1"))
                   for _ in range(limit)]
        self.await_backends("state = 'active'", limit)
        self.server.run_sql("INSERT INTO t VALUES (-1)")
        self.assertEqual([each.result() for each in waiting], [[]] * limit)

    def measure_cpu(self, rows):
        def read_cpu_time():
            tasks = f"/proc/{self.app.pid}/task"
            total = 0
            for task in os.listdir(tasks):
                with open(f"{tasks}/{task}/schedstat") as file:
                    total += int(file.read().split()[0])
            return total
        before = read_cpu_time()
        self.assertEqual(self.run_query("count", build_series_query(rows)), rows)
        return read_cpu_time() - before

    @unittest.skipUnless(MEASURABLE, "sanitizers distort it")
    def test_rows_take_linear_time(self):
        self.start(result_limit="1G")
        few, many = (min(self.measure_cpu(rows) for _ in range(3)) for rows in (10_000, 100_000))
        self.assertLessEqual(many, few * 40)

    def test_rows_are_streamed_in_flat_memory(self):
        self.start()
        self.assertEqual(self.run_query("stream", build_series_query(5000)), 5000)
        before = read_memory_bytes(self.app, "VmHWM")
        if MEASURABLE:
            self.assertEqual(self.run_query("stream", build_series_query(100_000)), 100_000)
            self.assertLess(read_memory_bytes(self.app, "VmHWM"), before * 1.3)

    def test_an_abandoned_stream_releases_its_connection(self):
        self.start()
        before = self.query_rows(PID)
        self.assertEqual(self.app.get(build_path("stream", sql=build_series_query(10**9),
                                                 max_rows=1500)).status, 404)
        self.assertEqual(self.query_rows(PID), before)
