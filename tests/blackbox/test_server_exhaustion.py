"""Out of connections, descriptors or memory, the server rejects work and then recovers."""
import contextlib
import resource
import unittest

from harness import App, wait_until
from raw_http import SANITIZED, RawConnection, build_request, count_descriptors, read_memory_bytes


def set_limit(app, kind, soft):
    resource.prlimit(app.pid, kind, (soft, resource.prlimit(app.pid, kind)[1]))


class Exhaustion(unittest.TestCase):
    def assert_rejects_and_recovers(self, app, reason):
        before = count_descriptors(app)
        with contextlib.ExitStack() as stack:
            conns = [stack.enter_context(RawConnection(app, build_request("GET /")))
                     for _ in range(100)]
            responses = [conn.read() for conn in conns]
            self.assertEqual({response.status for response in responses}, {200, 503})
            self.assertEqual(responses[-1].headers["retry-after"], "1")
            self.assertEqual(conns[0].send_request(build_request("GET /")).status, 200)
        app.wait_for_log("refusing connections", reason)
        wait_until(lambda: count_descriptors(app) <= before, "the connections to close")
        wait_until(lambda: app.get("/").status == 200, "recovery")
        return [response.status for response in responses].count(200)

    def test_connections_are_limited_across_all_loops(self):
        with App("probe", {"server.max_connections": 5, "server.loops": 2}) as app:
            self.assertEqual(self.assert_rejects_and_recovers(app, "server.max_connections"), 5)

    def test_running_out_of_descriptors(self):
        with App("probe") as app:
            set_limit(app, resource.RLIMIT_NOFILE, 50)
            self.assert_rejects_and_recovers(app, "out of descriptors")

    @unittest.skipIf(SANITIZED, "a sanitizer needs its address space")
    def test_running_out_of_memory_for_a_body(self):
        with App("probe") as app:
            set_limit(app, resource.RLIMIT_AS, read_memory_bytes(app, "VmSize") + (8 << 20))
            for _ in range(3):
                response = app.request("POST", "/", bytes(16_000_000))
                self.assertEqual((response.status, response.headers["Retry-After"]), (503, "1"))
                self.assertEqual(app.request("POST", "/", bytes(100_000)).status, 200)

    @unittest.skipIf(SANITIZED, "a sanitizer needs its address space")
    def test_running_out_of_memory_for_waiting_requests(self):
        # Stacks use the address space, and leave too little heap for the responses.
        behind = build_request("GET /", "X-Padding: " + "x" * 8000)
        for requests in build_request("GET /wait?ms=300"), build_request(
                "GET /wait?ms=300") + behind:
            with App("probe", env={"MALLOC_TOP_PAD_": 0}) as app:
                set_limit(app, resource.RLIMIT_AS, read_memory_bytes(app, "VmSize") + (8 << 20))
                with contextlib.ExitStack() as stack:
                    conns = [stack.enter_context(RawConnection(app)) for _ in range(800)]
                    for conn in conns:
                        conn.send(requests)
                    statuses = {conn.read().status for conn in conns}
                self.assertEqual(statuses - {200}, {503})
                wait_until(lambda: app.get("/wait?ms=1").status == 200, "recovery")
