"""SOAP calls to Spyne, in both versions, and to the demo's mock service."""
import socket
import subprocess
import threading
import unittest
from contextlib import ExitStack, closing
from pathlib import Path
from xml.etree import ElementTree

from harness import TIMEOUT_SECONDS, App
from soap_calls import call_operation, start_caller
from upstream import Upstream, build_response

VERSIONS = ["path=/11", "path=/12&v12"]
PERSON = {"#namespace": "urn:people:data", "Name": "Zoë <&> \"😀\"\r\n",
          "Pay": "12345678901234567890.10", "Active": True, "Boss": None,
          "Tags": {"{urn:people}string": ["a", "b"]}}


def create_envelope(body):
    return ('<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/">'
            f"<s:Body>{body}</s:Body></s:Envelope>").encode()


class Spyne(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        stack = ExitStack()
        cls.addClassCleanup(stack.close)
        server = stack.enter_context(subprocess.Popen(
            ["/usr/bin/python3", Path(__file__).with_name("soap_server.py")],
            stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
        stack.callback(server.kill)
        port = server.stdout.readline()
        assert port, "soap_server.py did not start: install python3-spyne and python3-lxml"
        cls.app = stack.enter_context(start_caller(int(port)))

    def call_both_versions(self, operation, **given):
        return [call_operation(self.app, operation, version, **given) for version in VERSIONS]

    def test_values_pass_the_schema_and_come_back_intact(self):
        expected = {"Name": PERSON["Name"], "Pay": PERSON["Pay"], "Active": "true", "Boss": None,
                    "Tags": {"string": ["a", "b"]}}
        for report in self.call_both_versions("Echo", arguments={"person": PERSON}):
            self.assertEqual(report["result"], {"EchoResult": expected}, report)

    def test_the_schema_is_really_checked(self):
        backwards = dict(reversed(PERSON.items()))
        report = call_operation(self.app, "Echo", VERSIONS[0], arguments={"person": backwards})
        self.assertEqual(report["fault"][:2], ["Client", "SchemaValidationError"])

    def test_a_large_response_comes_back_intact(self):
        tags = [f"tag {number}" for number in range(3000)]
        person = {**PERSON, "Tags": {"{urn:people}string": tags}}
        for report in self.call_both_versions("Echo", arguments={"person": person}):
            self.assertEqual(report["result"]["EchoResult"]["Tags"]["string"], tags)

    def test_soap_headers_arrive(self):
        for report in self.call_both_versions("Key", headers={"Caller": {"Key": "k"}}):
            self.assertEqual(report["result"], {"KeyResult": "k"}, report)

    def test_a_fault_has_its_parts(self):
        for code, report in zip(["Client", "Sender"],
                                self.call_both_versions("Remove", arguments={"id": 7})):
            self.assertEqual(report["status"], "OW_SOAP_FAULT", report)
            self.assertEqual(report["fault"], [code, "Missing", "Nobody is <7>.", {"Id": "7"}])


class Others(unittest.TestCase):
    def test_a_lost_response_is_an_unknown_outcome_unless_the_call_only_reads(self):
        def accept_and_close():
            with listener.accept()[0] as connection:
                connection.recv(1)

        with (socket.create_server(("127.0.0.1", 0)) as listener,
              start_caller(listener.getsockname()[1]) as app):
            listener.settimeout(TIMEOUT_SECONDS)
            for query, unknown in [("", True), ("read_only", False)]:
                threading.Thread(target=accept_and_close).start()
                self.assertEqual(call_operation(app, "Key", query)["unknown"], unknown)

    def test_a_gateway_failure_is_an_unknown_outcome_unless_the_call_only_reads(self):
        with closing(Upstream()) as service, start_caller(service.port) as app:
            for code, unknown in [(502, True), (504, True), (500, False)]:
                for body in b"", b"<html/>", create_envelope("<s:Fault/>"):
                    service.script["/"] = build_response(body, f"{code} Error")
                    self.assertEqual(call_operation(app, "Key", "path=/")["unknown"], unknown)
                    self.assertFalse(call_operation(app, "Key", "path=/&read_only")["unknown"])

    def test_a_multi_reference_value_is_resolved(self):
        with closing(Upstream()) as service, start_caller(service.port) as app:
            service.script["/"] = build_response(create_envelope(
                '<KeyResponse><R href="#id0"/></KeyResponse><multiRef id="id0">42</multiRef>'))
            self.assertEqual(call_operation(app, "Key", "path=/")["result"], {"R": "42"})

    def test_a_large_response_that_cannot_be_read_reports_the_reason(self):
        with closing(Upstream()) as service, start_caller(service.port) as app:
            for size, status in [(2**20, "OW_BAD_REPLY"), (2**25 + 1, "OW_REPLY_TOO_LARGE")]:
                service.script["/"] = build_response(b" " * size)
                report = call_operation(app, "Key", "path=/")
                self.assertEqual((report["status"], report["unknown"]), (status, True))

    def test_the_demos_mock_serves_soap(self):
        ns = "http://schemas.xmlsoap.org/soap/envelope/"
        with App("demo-services") as services:
            def call_service(operation):
                request = (f'<s:Envelope xmlns:s="{ns}"><s:Body><{operation} xmlns="urn:social"/>'
                           '</s:Body></s:Envelope>')
                return ElementTree.fromstring(services.request("POST", "/Users.svc", request).body)
            self.assertEqual(call_service("GetUsers").findtext(".//{urn:social:data}Name"),
                             "White Rabbit")
            self.assertEqual(call_service("Other").findtext(f".//{{{ns}}}Fault/faultcode"),
                             "Client")
