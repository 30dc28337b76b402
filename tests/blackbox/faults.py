"""Fails the first allocation or system call of a request, then the second, and so on to the last.

tests/preload/faults.c does the failing, in tests/apps/paths.c. Two kinds of fault are sampled,
unless $SWEEP is `whole`. A process keeps memory, stacks and threads from one request for the next,
so if $SWEEP is `cold` each fault gets a new one.
"""
import contextlib
import enum
import http.client
import itertools
import mmap
import os
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import BUILD, App, get_preload_env, wait_until
from raw_http import SANITIZED, count_descriptors
from sessions import KEY

SWEEP = os.environ.get("SWEEP")
FAULT_CONTROL = struct.Struct("iiQ32s208s")
VARYING = {"date", "last-modified", "etag", "set-cookie"}
PAGE = ("<p>{{first}} {{second}}</p>{{#rows}}<li>{{.}}</li>{{/rows}}"
        '<input value="{{form.name.value}}">')


class Fault(enum.IntEnum):
    """As in tests/preload/faults.c."""
    NONE = 0
    ALLOCATION = 1
    PERSISTENT_ALLOCATION = 2
    OPENSSL_ALLOCATION = 3
    CALL = 4
    INTERRUPTION = 5
    SHORTFALL = 6


IGNORABLE = {Fault.INTERRUPTION, Fault.SHORTFALL}
STRIDES = {} if SWEEP == "whole" else {Fault.PERSISTENT_ALLOCATION: 5,
                                       Fault.OPENSSL_ALLOCATION: 199}
DEFAULT = [Fault.ALLOCATION, Fault.PERSISTENT_ALLOCATION, Fault.CALL, *sorted(IGNORABLE)]
# OpenSSL never recovers an algorithm that it had no memory for at its first use.
WITH_OPENSSL = DEFAULT if SWEEP == "cold" else [*DEFAULT, Fault.OPENSSL_ALLOCATION]


class Rejected(Exception):
    """The application responded with an error status."""


def summarize_response(response):
    """Returns the parts of `response` that must be equal in every successful response."""
    if response.status in (500, 502, 503, 507):
        raise Rejected(response.status)
    headers = {name.lower(): name.lower() in VARYING or value
               for name, value in response.headers.items()}
    headers.pop("x-request-id", None)  # work that is done is not failed for the lack of it
    return response.status, headers, response.body


def make_exchange(method, path, body=None, headers=None):
    return lambda app: summarize_response(app.request(method, path, body, headers))


def await_descriptors(app, maximum):
    wait_until(lambda: count_descriptors(app) <= maximum, "descriptors to close", pause=0.0002)


@unittest.skipIf(SANITIZED and b"libasan.so" not in (BUILD / "tests/paths").read_bytes(),
                 "a sanitizer that is linked statically has the first word on malloc")
class FaultTest(unittest.TestCase):
    kept = 0  # descriptors that the application may keep open after a request

    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.directory / "page.html").write_text(PAGE)
        self._file = self.enterContext(tempfile.NamedTemporaryFile())
        self._file.truncate(FAULT_CONTROL.size)
        self._control = self.enterContext(mmap.mmap(self._file.fileno(), FAULT_CONTROL.size))
        self.settings, self.env = {}, {}

    def start(self):
        return App("tests/paths", {
            "server.supervisor": "off", "session.keys": KEY, "test.folder": self.directory,
            "upload.folder": self.directory, "fetch.allowed_addresses": "127.0.0.0/8",
            **self.settings,
        }, env={**get_preload_env("faults"), "FAULTS": self._file.name, **self.env})

    def sweep(self, exchange, expected, faults=DEFAULT, cold=SWEEP == "cold"):
        """`exchange(app)` returns what the client received; its last element must be `expected`."""
        with self.start() as app:
            maximum = count_descriptors(app) + self.kept
            whole = exchange(app)
            self.assertEqual(whole[-1], expected)
            await_descriptors(app, maximum)
            for fault in faults:
                for number in itertools.count(1, STRIDES.get(fault, 1)):
                    with self.start() if cold else contextlib.nullcontext(app) as failed_call:
                        if not self._try_fault(failed_call, exchange, whole, maximum, fault,
                                               number):
                            break
                self.assertGreater(number, 1, f"no {fault.name} was injected")

    def _try_fault(self, app, exchange, whole, maximum, fault, number):
        """Returns False if the request completed before the fault was injected."""
        self._control[4:] = FAULT_CONTROL.pack(Fault.NONE, number, 0, b"", b"")[4:]
        self._set_fault(fault)
        try:
            try:
                got = exchange(app)
            except TimeoutError:
                raise
            except (Rejected, OSError, http.client.HTTPException):
                if fault in IGNORABLE or not self._was_injected():
                    raise
            else:
                self.assertEqual(got, whole)
            await_descriptors(app, maximum)
            self._set_fault(Fault.NONE)
            self.assertEqual(exchange(app), whole, "the next request")
            await_descriptors(app, maximum)
        except Exception as error:
            self._set_fault(Fault.NONE)
            error.add_note(f"{fault.name} {number}: {self._get_fault_location()}")
            raise
        return self._was_injected()

    def _set_fault(self, fault):
        self._control[0] = fault

    def _was_injected(self):
        return FAULT_CONTROL.unpack(self._control)[1] < 1

    def _get_fault_location(self):
        _, _, offset, *names = FAULT_CONTROL.unpack(self._control)
        function, file = (name.rstrip(b"\0").decode() for name in names)
        lines = subprocess.run(["addr2line", "-fip", "-e", file, hex(offset - 1)], text=True,
                               capture_output=True).stdout
        return f"{function} in {file}: {lines}"
