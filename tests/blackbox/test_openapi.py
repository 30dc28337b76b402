"""The OpenAPI document."""
import copy
import json
import re
import subprocess
import tempfile
import unittest

from harness import ROOT, TIMEOUT_SECONDS, App

VALIDATOR = ROOT / "build/npm/node_modules/.bin/validate-api"
FORM = "application/x-www-form-urlencoded"


def is_valid(document):
    assert VALIDATOR.exists(), "run scripts/setup-npm.sh, as `make test` does"
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(document, file)
        file.flush()
        run = subprocess.run([VALIDATOR, file.name], stdout=subprocess.PIPE,
                             timeout=3 * TIMEOUT_SECONDS)
    return json.loads(run.stdout)["valid"]


class OpenApi(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        with App("tests/models") as app:
            cls.response, cls.untitled = app.get("/openapi.json"), app.get(
                "/api/untitled.json").json
            cls.error = app.request("POST", "/api/orders").json
        cls.document = cls.response.json
        cls.paths = cls.document["paths"]

    def get_schema(self, holder, media_type):
        name = holder["content"][media_type]["schema"]["$ref"].split("/")[-1]
        return self.document["components"]["schemas"][name]

    def get_body_schema(self, path, media_type="application/json"):
        return self.get_schema(self.paths[path]["post"]["requestBody"], media_type)

    def get_parameters(self, path, method):
        return {each["name"]: each for each in self.paths[path][method].get("parameters", [])}

    def test_an_independent_validator_accepts_it_and_rejects_a_corrupted_copy(self):
        self.assertTrue(is_valid(self.document))
        corrupted = copy.deepcopy(self.document)
        corrupted["paths"]["/api/orders/{number}"]["put"]["parameters"][0]["in"] = "nowhere"
        self.assertFalse(is_valid(corrupted))

    def test_each_document_has_its_title_and_every_route_but_the_documents(self):
        self.assertEqual(self.response.headers["Content-Type"], "application/json")
        self.assertEqual(self.document["info"], {"title": 'The "shop"', "version": "1.2"})
        self.assertEqual(self.untitled, {**self.document, "info": {"title": "API", "version": "0"}})
        self.assertEqual(list(self.paths), [
            "/", "/plain", "/api/sample", "/api/blocking", "/api/pair", "/api/sample/{page}/{TEXT}",
            "/api/orders", "/api/orders/{number}", "/api/addresses", "/api/files/{path}"])

    def test_every_operation_declares_exactly_the_parameters_of_its_path(self):
        for path, item in self.paths.items():
            for method in item:
                declared = self.get_parameters(path, method).values()
                self.assertEqual([each["name"] for each in declared if each["in"] == "path"],
                                 re.findall("{(.*?)}", path))

    def test_an_any_method_route_fills_the_methods_that_others_leave(self):
        item = self.paths["/api/orders/{number}"]
        self.assertEqual({method: operation["summary"] for method, operation in item.items()},
                         {**dict.fromkeys(["get", "post", "patch", "delete"], "Any"),
                          "put": "Replaces it"})

    def test_a_renamed_parameter_keeps_its_fields_limits(self):
        self.assertEqual(self.get_parameters("/api/orders/{number}", "put")["number"]["schema"],
                         {"type": "integer", "format": "int32", "minimum": 1, "maximum": 9})
        self.assertNotIn("requestBody", self.paths["/api/orders/{number}"]["put"])

    def test_the_rest_of_a_path_is_explained_and_yields_to_one_segment(self):
        self.assertEqual(self.paths["/api/files/{path}"]["get"]["summary"], "Shallow")
        self.assertIn("slashes",
                      self.get_parameters("/api/files/{path}", "delete")["path"]["description"])

    def test_fields_have_their_types_limits_defaults_and_help(self):
        fields = self.get_body_schema("/api/sample")["properties"]
        for name, schema in {
            "zip-code": {"type": "string", "minLength": 2, "maxLength": 3},
            "port": {"type": "integer", "format": "int32", "minimum": 0, "maximum": 65535},
            "count": {"type": "integer", "format": "int64", "minimum": 0, "maximum": 2**32 - 1},
            "big": {"type": "integer", "format": "int64"},
            "ratio": {"type": "number", "maximum": 0.3, "default": 0.25},
            "extra": {},
            "tags": {"type": "array", "items": {"type": "string", "maxLength": 5}, "maxItems": 3,
                     "description": "Labels"},
        }.items():
            self.assertEqual(fields[name], schema)
        self.assertEqual(self.get_parameters("/api/sample", "post"), {"page": {
            "name": "page", "in": "query", "description": "From 1",
            "schema": {"type": "integer", "format": "int32", "minimum": 1, "default": 1}}})

    def test_required_fields_cannot_be_empty(self):
        order = self.get_body_schema("/api/orders")
        fields = order["properties"]
        self.assertEqual(order["required"], ["id", "note", "lines"])
        self.assertEqual((fields["note"]["minLength"], fields["lines"]["minItems"]), (1, 1))
        self.assertIs(fields["gift"]["default"], True)
        self.assertTrue(self.paths["/api/orders"]["post"]["requestBody"]["required"])
        self.assertFalse(self.paths["/api/sample"]["post"]["requestBody"]["required"])

    def test_a_get_takes_its_fields_from_the_query(self):
        self.assertEqual(self.get_parameters("/plain", "get")["id"]["in"], "query")
        self.assertNotIn("secret", self.get_parameters("/api/sample", "get"))

    def test_a_form_cannot_carry_json(self):
        self.assertEqual(self.get_body_schema("/api/orders", FORM),
                         self.get_body_schema("/api/orders"))
        self.assertNotIn("extra", self.get_body_schema("/api/sample", FORM)["properties"])
        self.assertNotIn(FORM, self.paths["/api/addresses"]["post"]["requestBody"]["content"])

    def test_models_of_one_name_stay_apart_and_equal_ones_are_shared(self):
        self.assertEqual(self.get_body_schema("/api/addresses")["required"], ["address"])
        self.assertIs(self.get_body_schema("/api/pair"), self.get_body_schema("/api/blocking"))

    def test_the_400_is_described_as_it_is_sent(self):
        response = self.paths["/api/orders"]["post"]["responses"]["400"]
        self.assertCountEqual(self.get_schema(response, "application/problem+json")["properties"],
                              self.error)
        self.assertIn("text/plain", self.paths["/plain"]["get"]["responses"]["400"]["content"])
