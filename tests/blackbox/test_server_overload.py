"""An overloaded loop responds with 503, and recovers afterwards."""
import contextlib
import select
import socket
import unittest

from harness import TIMEOUT_SECONDS, App, get_preload_env, wait_until
from raw_http import RawConnection, build_request


def open_connections(stack, app, request, count):
    return [stack.enter_context(RawConnection(app, request)) for _ in range(count)]


def await_first_response(conns):
    """Connections are not read in the order in which they were made."""
    ready = select.select([conn.socket for conn in conns], [], [], TIMEOUT_SECONDS)[0]
    return next(conn for conn in conns if conn.socket in ready).read()


class Overload(unittest.TestCase):
    def test_a_backlog_is_shed_and_its_connections_stay_usable(self):
        with App("probe", {"server.queue_ms": 5}) as app, contextlib.ExitStack() as stack:
            conns = open_connections(stack, app, build_request("GET /stall?ms=20"), 300)
            responses = [conn.read() for conn in conns]
            self.assertEqual({response.status for response in responses}, {200, 503})
            for response in responses:
                self.assertEqual("retry-after" in response.headers, response.status == 503)
            for conn in conns:
                self.assertEqual(conn.send_request(build_request("GET /plaintext")).status, 200)
            self.assertEqual(app.wait_for_log("shedding requests", "queue_ms")["route"],
                             "GET /stall")

    def test_a_client_that_half_closes_keeps_its_queue_position(self):
        with App("probe", {"server.queue_ms": "off"}) as app, contextlib.ExitStack() as stack:
            conns = open_connections(stack, app, build_request("GET /stall?ms=3"), 40)
            for conn in conns:
                conn.socket.shutdown(socket.SHUT_WR)
            self.assertEqual([conn.read().status for conn in conns], [200] * 40)

    def test_waiting_requests_are_bounded_by_memory(self):
        with App("probe", {"server.max_memory": "1M"}) as app:
            with contextlib.ExitStack() as stack:
                conns = open_connections(stack, app, build_request("GET /wait?ms=40000"), 300)
                self.assertEqual(await_first_response(conns).status, 503)
            app.wait_for_log("shedding requests", "server.max_memory")
            wait_until(lambda: app.get("/wait?ms=1").status == 200, "recovery")

    def test_before_linux_6_13_waiting_requests_are_bounded_by_mappings(self):
        with App("probe", env={**get_preload_env("old_kernel"), "MAX_MAP_COUNT": 320}) as app:
            self.assertEqual(
                app.wait_for_log("this kernel limits the requests that can wait at once; "
                                 "Linux 6.13 does not")["limit"], 150)
            with contextlib.ExitStack() as stack:
                conns = open_connections(stack, app, build_request("GET /wait?ms=40000"), 200)
                self.assertEqual(await_first_response(conns).status, 503)
            app.wait_for_log("shedding requests", "vm.max_map_count")
            wait_until(lambda: app.get("/wait?ms=1").status == 200, "recovery")

    def test_bodies_are_bounded_by_memory(self):
        with App("probe", {"server.max_memory": "4M"}) as app:
            for _ in range(20):
                self.assertEqual(app.request("POST", "/", bytes(5_000_000)).status, 503)
                self.assertEqual(app.request("POST", "/", bytes(500_000)).status, 200)
