"""Shared fixtures for the SOAP tests, which drive tests/apps/soap_caller.c."""
import json

from harness import App


def start_caller(port):
    return App("tests/soap_caller", {"upstream.service.url": f"http://127.0.0.1:{port}",
                                     "upstream.service.retries": 0})


def call_operation(app, operation, query, **given):
    return app.request("POST", f"/{operation}?{query}", json.dumps(given),
                       {"Content-Type": "application/json"}).json
