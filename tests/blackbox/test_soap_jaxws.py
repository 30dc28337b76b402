"""The JAX-WS recipe of docs/soap.md, against the reference implementation."""
import os
import subprocess
import tempfile
import unittest
from contextlib import ExitStack
from pathlib import Path

from soap_calls import call_operation, start_caller

RUNTIME_JAR = "/usr/share/java/jaxws-rt.jar"
# No DNS lookup, no JMX, and a fast start.
JVM_OPTIONS = ["-Djdk.net.hosts.file=/dev/null", "-Dcom.sun.xml.ws.monitoring.endpoint=false",
               "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
VERSIONS = ["path=/11&action=", "path=/12&action=&v12"]
UNQUALIFIED = {"#namespace": ""}  # as from ow_xml_object("")


def build_server(output_directory):
    """Returns the class path. Debian's runtime cannot generate wrapper beans, so wsgen does."""
    class_path = f"{output_directory}:{RUNTIME_JAR}"
    options = ["-cp", class_path, "-d", output_directory]
    subprocess.run(["javac", *(f"-J{option}" for option in JVM_OPTIONS), *options,
                    Path(__file__).with_name("JaxWsServer.java")], check=True)
    subprocess.run(["wsgen", *options, "people.JaxWsServer$People"], check=True,
                   env={**os.environ, "WSGEN_OPTS": " ".join(JVM_OPTIONS)})
    return class_path


class JaxWs(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        stack = ExitStack()
        cls.addClassCleanup(stack.close)
        class_path = build_server(stack.enter_context(tempfile.TemporaryDirectory()))
        server = stack.enter_context(subprocess.Popen(
            ["java", *JVM_OPTIONS, "-cp", class_path, "people.JaxWsServer"],
            stdout=subprocess.PIPE))
        stack.callback(server.kill)
        cls.app = stack.enter_context(start_caller(int(server.stdout.readline())))

    def test_arguments_and_headers_arrive(self):
        arguments = {**UNQUALIFIED, "person": {"name": "Zoë", "tags": ["a", "b"]}, "arg1": 7}
        for version in VERSIONS:
            report = call_operation(self.app, "describe", version, arguments=arguments,
                                    headers={"key": "k"})
            self.assertEqual(report["result"], {"return": "Zoë [a, b] 7 k"}, report)

    def test_rpc_literal_arguments_arrive(self):
        report = call_operation(self.app, "greet", "path=/rpc&action=",
                                arguments={**UNQUALIFIED, "name": "Ann"})
        self.assertEqual(report["result"], {"return": "Hello, Ann"}, report)

    def test_a_checked_exception_is_in_the_detail(self):
        message = "no person has the id 7"
        for code, version in zip(["Server", "Receiver"], VERSIONS):
            report = call_operation(self.app, "remove", version, arguments={**UNQUALIFIED, "id": 7})
            self.assertEqual(report["fault"],
                             [code, "", message, {"NoSuchPerson": {"message": message}}], report)
