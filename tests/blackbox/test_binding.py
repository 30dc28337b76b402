"""Model binding."""
import json
import unittest

from harness import App

FORM = "application/x-www-form-urlencoded"


def post(app, path, body, content_type=None):
    """Text is sent as a form, and anything else as JSON."""
    is_form = isinstance(body, str)
    return app.request("POST", path, (body if is_form else json.dumps(body)).encode(),
                       {"Content-Type": content_type or (FORM if is_form else "application/json")})


class Models(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.app = App("tests/models")
        cls.addClassCleanup(cls.app.stop)

    def get_bound_fields(self, body, path="/api/sample"):
        """Returns the fields that the request supplied."""
        response = post(self.app, path, body)
        self.assertEqual(response.status, 200, response.text)
        shown = response.json
        return {name: shown[name] for name in shown["given"]}

    def get_errors(self, body, path="/api/sample"):
        response = post(self.app, path, body)
        self.assertEqual(response.status, 400, body)
        return response.json["errors"]

    def test_every_type_binds_for_every_kind_of_action(self):
        fields = {"text": "é☃😀", "tiny": -5, "port": 80, "count": 7, "big": 2**53 + 1, "huge": 1,
                  "ratio": 0.3, "flag": True, "extra": {"a": [None]}, "tags": ["a", ""],
                  "ids": [1, 2], "weights": [0.5]}
        for kind in "sample", "pair", "blocking":
            self.assertEqual(self.get_bound_fields(fields, f"/api/{kind}"), fields)

    def test_a_missing_field_is_zero_or_its_fallback_and_is_not_given(self):
        for body in "", "text=&tiny=+&ratio=&tags=", {}, {"text": None, "ratio": None}:
            shown = post(self.app, "/api/sample", body).json
            self.assertEqual({k: v for k, v in shown.items() if v}, {"page": 1, "ratio": 0.25})
        self.assertEqual(self.get_bound_fields("tiny=0&flag=off"), {"tiny": 0, "flag": False})

    def test_the_route_overrides_the_body_and_the_body_over_the_query(self):
        for body in "text=body&tiny=1", {"text": "body", "tiny": 1}:
            self.assertEqual(
                self.get_bound_fields(body, "/api/sample/5/a/b?text=query&page=6&tiny=2&port=3"),
                {"page": 5, "text": "a/b", "tiny": 1, "port": 3})

    def test_a_blank_route_value_is_neither_null_nor_overridden(self):
        self.assertEqual(self.get_bound_fields("text=body", "/api/sample/%20/?page=2"),
                         {"text": ""})
        self.assertEqual(self.get_bound_fields("text=body", "/api/sample/1/%20")["text"], " ")
        self.assertEqual(self.app.request("PUT", "/api/orders/%20").status, 400)

    def test_a_field_can_be_held_to_one_source(self):
        self.assertEqual(self.get_bound_fields("page=2", "/api/sample?secret=x"), {})
        self.assertEqual(self.get_bound_fields("secret=x", "/api/sample?page=2"),
                         {"secret": "x", "page": 2})

    def test_names_ignore_case_and_can_differ_from_the_members(self):
        for body in "ZIP-Code=ab&code=no&unknown=1", {"ZIP-Code": "ab", "code": "no"}:
            self.assertEqual(self.get_bound_fields(body), {"code": "ab"})

    def test_integers_stop_at_the_ends_of_their_members(self):
        for name, minimum, maximum in [("tiny", -2**15, 2**15 - 1), ("port", 0, 2**16 - 1),
                                       ("count", 0, 2**32 - 1), ("big", -2**63, 2**63 - 1),
                                       ("huge", 0, 2**63 - 1)]:
            for write in (lambda n: f"{name}={n}"), (lambda n: {name: n}):
                for number in minimum, maximum:
                    self.assertEqual(self.get_bound_fields(write(number)), {name: number})
                for number in minimum - 1, maximum + 1:
                    self.assertEqual(self.get_errors(write(number)),
                                     {name: f"must be a whole number from {minimum} to {maximum}"})

    def test_numbers_are_decimal_and_finite(self):
        for text in "nan", "-inf", "-1e999", "0x0", "0,1", "0.1.2", "-", "e", "0%001", "0.31":
            self.assertEqual(self.get_errors(f"ratio={text}"),
                             {"ratio": "must be a number of at most 0.3"})
        for text in "1.5", "1+2", "1,000", "0x10", "--1", "1%00":
            self.assertIn("big", self.get_errors(f"big={text}"))
        self.assertEqual(self.get_bound_fields("ratio=-1e3&big=%2B007"), {"ratio": -1000, "big": 7})

    def test_spaces_are_dropped_around_a_number_and_kept_in_text(self):
        for space in "+", "%09", "%0D%0A", "%C2%A0", "%E2%80%AF", "%E3%80%80":
            self.assertEqual(
                self.get_bound_fields(f"big={space}4{space}&ratio={space}.1{space}&text={space}"),
                {"big": 4, "ratio": 0.1})
        self.assertEqual(self.get_bound_fields("text=+%C3%A0+"), {"text": " à "})

    def test_length_is_in_characters(self):
        for text in "ab", "😀😀😀", "a\r\nb":
            self.assertEqual(self.get_bound_fields({"zip-code": text}), {"code": text})
        self.assertEqual(self.get_errors("zip-code=é"),
                         {"zip-code": "must have at least 2 characters"})
        self.assertEqual(self.get_errors("zip-code=abcd"),
                         {"zip-code": "must have at most 3 characters"})

    def test_text_is_utf8_with_no_nul(self):
        for body in "text=a%00", "text=%E9", "text=%ED%A0%80", {"text": "a\0"}:
            self.assertEqual(self.get_errors(body), {"text": "must be text in UTF-8, with no NUL"})

    def test_a_checked_checkbox_overrides_its_hidden_field(self):
        for body in "flag=on", "flag=+YES", "flag=1", "flag=0&flag=on", "flag=true&flag=false":
            self.assertEqual(self.get_bound_fields(body), {"flag": True})
        self.assertEqual(self.get_errors("flag=maybe"), {"flag": "must be true or false"})

    def test_repeated_keys_fill_a_list_however_libraries_write_them(self):
        self.assertEqual(self.get_bound_fields(
            "ids=1&IDS[]=2&ids=&ids%5B12%5D=3&ids[x]=4&]=5&1]=6"), {"ids": [1, 2, 3]})
        self.assertEqual(self.get_bound_fields("boxes[]=a&boxes[]=b&tiny=1&tiny=2"),
                         {"boxes": ["a", "b"], "tiny": 1})

    def test_a_list_has_limits_of_its_own_and_for_its_items(self):
        for body in "tags=a&" * 4, {"tags": ["a"] * 4}:
            self.assertEqual(self.get_errors(body), {"tags": "must have at most 3 items"})
        for body in "ids=1&ids=100", {"ids": [1, 100]}, {"ids": [None]}, {"ids": [[1]]}:
            self.assertEqual(self.get_errors(body),
                             {"ids": "must be a whole number from 0 to 99 in each item"})
        self.assertEqual(self.get_bound_fields({"ids": []}), {"ids": []})

    def test_json_is_held_to_its_types_and_each_bad_field_is_named(self):
        body = {"text": 1, "tiny": "1", "port": 1.5, "ratio": "0", "flag": "true", "tags": "a"}
        self.assertCountEqual(self.get_errors(body), body)
        self.assertEqual(self.get_errors("extra=1"), {"extra": "must be sent in a JSON body"})

    def test_a_required_field_must_be_there_and_not_blank(self):
        for body in "", "id=&note=+&lines=", {"id": None, "note": " ", "lines": []}:
            self.assertEqual(self.get_errors(body, "/api/orders"),
                             dict.fromkeys(["id", "note", "lines"], "is required"))
        self.assertEqual(post(self.app, "/api/orders", "id=0&note=a&lines=0").status, 204)

    def test_a_body_that_cannot_be_bound_is_rejected_not_ignored(self):
        for body, content_type, status in [
            ("text=a", "text/plain", 415), ('{"text": "a"}', FORM, 415),
            ("[]", "application/json", 400), ("null", "application/json", 400),
            ('{"text":', "application/json", 400), ("a=1&" * 10001, FORM, 400),
        ]:
            self.assertEqual(post(self.app, "/api/sample", body, content_type).status, status)

    def test_a_body_that_no_field_reads_may_be_anything(self):
        response = self.app.request("PUT", "/api/orders/1", b"\xff", {"Content-Type": "image/png"})
        self.assertEqual(response.status, 204)

    def test_there_is_no_model_until_binding_has_succeeded(self):
        self.assertEqual(post(self.app, "/api/sample", "").headers.get_all("Bound"), ["no", "yes"])
        self.assertNotIn("yes", post(self.app, "/api/sample", "big=x").headers.get_all("Bound"))

    def test_misuse_is_reported_by_name(self):
        for path, report in ("/", "the route has no model"), ("/plain", 'no member "nothing"'):
            self.assertEqual(self.app.get(path).status, 500)
            self.app.wait_for_log("misuse", report)

    def test_each_error_in_a_model_fails_startup(self):
        app = App("tests/models", {"test.mistakes": "yes"}, listening=False)
        self.assertEqual(app.wait(), 2)
        report = "".join(app.stray_output)
        for member in "text", "tiny", "port", "code", "big", "page", "flag", "extra", "secret":
            self.assertIn(f"sample.{member}: ", report)
        self.assertIn("no-slash", report)

    def test_large_inputs_take_linear_time(self):
        """Quadratic work on any of these would take minutes, and exceed the client's timeout."""
        size = 500_000
        for body, status in [
            ({"ids": [1] * size}, 200), ({f"k{i}": 1 for i in range(size // 2)}, 200),
            ({"text": "é" * size}, 200), ("big=" + "+" * size + "0" * size + "+" * size, 200),
            ("text=" + "%C2%A0" * size, 200), ("ratio=0." + "1" * size, 200),
            ("ids[" + "1" * size + "]=1", 200), ("ids=1&" * 9999 + "ids=x", 400),
        ]:
            self.assertEqual(post(self.app, "/api/sample", body).status, status)


class Probe(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.app = App("probe")
        cls.addClassCleanup(cls.app.stop)

    def test_input_binds_as_people_and_programs_send_it(self):
        as_json = '{"name": "Zoë", "age": 36.0, "member": true}'
        for body, content_type in [
            ("name=Zo%C3%AB&age=+36+&member=on", FORM),
            ("Name=Zoë&AGE=36&member=True\r\n", "Application/X-WWW-Form-URLEncoded; Charset=UTF-8"),
            (as_json, "APPLICATION/JSON ; charset=utf-8"),
            ("\ufeff" + as_json + "\r\n", "application/merge-patch+JSON"),
        ]:
            self.assertEqual(post(self.app, "/bind", body, content_type).json,
                             {"name": "Zoë", "age": 36, "member": True})

    def test_a_multipart_form_binds_as_a_plain_one_does(self):
        body = "".join(f'--b\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n{value}\r\n'
                       for name, value in [("name", "Zoë"), ("age", " 36 "), ("member", "on")])
        response = post(self.app, "/bind", body + "--b--\r\n", "Multipart/Form-Data; boundary=b")
        self.assertEqual(response.json, {"name": "Zoë", "age": 36, "member": True})

    def test_an_optional_field_may_be_left_empty(self):
        self.assertEqual(post(self.app, "/bind", "name=a&age=&member=").status, 200)

    def test_the_400_names_each_bad_field(self):
        for body in "age=151&member=2", {"name": "x" * 41, "age": -1, "member": 1}:
            response = post(self.app, "/bind", body)
            self.assertEqual(response.status, 400)
            for name in "name", "age", "member":
                self.assertIn(name, response.text)
