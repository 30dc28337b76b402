"""Routes, and what a handler reads of a request."""
from raw_http import ServerTest, build_request

FORM = {"Content-Type": "application/x-www-form-urlencoded"}


class Routes(ServerTest):
    program = "tests/site"

    def test_a_path_goes_to_its_most_literal_route(self):
        for path, text in {
            "/items/7": "GET item 7",
            "/items/7?id=8": "GET item 7",
            "/items/new": "literal",
            "/items/n%65w": "literal",
            "/caf%C3%A9": "literal",
            "/items/new/parts/lid": "lid of new",
            "/items/a%2Fb+c%20%zz": "GET item a/b+c %zz",
            "/items/..a": "GET item ..a",
            "/files/a/b%20c/": "file a/b c/",
            "/files/": "file ",
        }.items():
            with self.subTest(path):
                self.assertEqual(self.app.get(path).text, text)

    def test_a_method_that_the_literal_lacks_goes_to_the_parameter(self):
        self.assertEqual(self.app.request("DELETE", "/items/new").text, "DELETE item new")

    def test_other_paths_are_not_found(self):
        for path in ["/", "/items", "/items/", "/items/7/", "/Items/7", "/items%2F7", "/files",
                     "/items//parts/lid", "/a" * 10_000]:
            with self.subTest(path[:30]):
                self.assertEqual(self.app.get(path).status, 404)

    def test_another_method_gets_405_with_the_allowed_methods(self):
        response = self.app.request("POST", "/items/new")
        self.assertEqual(response.status, 405)
        self.assertCountEqual(response.headers["Allow"].split(", "),
                              ["GET", "HEAD", "PUT", "DELETE"])

    def test_a_parameter_never_decodes_to_a_nul_or_a_dot_segment(self):
        for path in ["/items/a%00b", "/items/..%2Fsecret", "/files/a%2f..%2f..%2fsecret"]:
            with self.subTest(path):
                self.assertEqual(self.app.get(path).status, 400)

    def test_a_route_may_have_its_own_body_limit(self):
        self.assertEqual(self.app.request("POST", "/small", bytes(10)).text, "10")
        self.assertEqual(self.app.request("POST", "/small", bytes(11)).status, 413)
        self.assertEqual(self.app.request("POST", "/length", bytes(11)).text, "11")

    def test_a_lookup_gives_the_first_value(self):
        response = self.connect().send_request(build_request(
            "POST /look%75p?X=0&x=1&x=2", "x: \t3 ", "X: 4", "Cookie: x=5; x=6",
            "Content-Type: " + FORM["Content-Type"], body=b"x=7&x=8"))
        self.assertEqual(response.body, b'{"path":"/look%75p","host":"test","header":"3",'
                         b'"query":"1","form":"7","cookie":"5"}')

    def test_a_lookup_distinguishes_empty_from_missing(self):
        found = self.app.get("/lookup?x").json
        self.assertEqual([found[key] for key in ["query", "form", "cookie", "header"]],
                         ["", None, None, None])

    def test_a_value_that_a_nul_would_truncate_is_rejected(self):
        self.assertEqual(self.app.get("/lookup?x=a%00b").status, 400)
        self.assertEqual(self.app.request("POST", "/lookup", "x=%00", FORM).status, 400)

    def test_an_absolute_target_overrides_the_host_header(self):
        found = self.app.get("http://a.test:81/lookup?x=1", {"Host": "b.test"}).json
        self.assertEqual([found["host"], found["path"], found["query"]],
                         ["a.test:81", "/lookup", "1"])


class Inputs(ServerTest):
    def test_a_query_is_decoded_once(self):
        self.assertEqual(
            self.app.get("/inspect?a=x%2By%3Dz&b=1+2&c=%2520&&d&e[]=%E2%82%AC&f=5%&g={|}=?").json[
                "query"],
            [["a", "x+y=z"], ["b", "1 2"], ["c", "%20"], ["d", ""], ["e[]", "€"], ["f", "5%"],
             ["g", "{|}=?"]])

    def test_a_form_is_read_as_browsers_and_curl_send_it(self):
        headers = {"Content-Type": "Application/X-WWW-Form-Urlencoded ; charset=UTF-8"}
        response = self.app.request("POST", "/inspect", "a=1%0D%0A2&b=é é;c".encode(), headers)
        self.assertEqual(response.json["form"], [["a", "1\r\n2"], ["b", "é é;c"]])

    def test_a_body_of_another_type_is_no_form(self):
        for headers in [{}, {"Content-Type": "text/plain"}]:
            self.assertEqual(self.app.request("POST", "/inspect", "a=1", headers).json["form"], [])

    def test_an_odd_cookie_does_not_affect_other_cookies(self):
        response = self.app.get("/inspect",
                                {"Cookie": 'a=b==; j={"k": 1};q="v"; bare; z=é'.encode()})
        self.assertEqual(response.json["cookies"],
                         [["a", "b=="], ["j", '{"k": 1}'], ["q", "v"], ["", "bare"], ["z", "é"]])

    def test_a_bad_number_is_rejected_by_name(self):
        for value in ["x", "1.5", "-1", "9" * 30]:
            response = self.app.get(f"/wait?ms={value}")
            self.assertEqual(response.status, 400)
            self.assertIn("ms must be a whole number from 0", response.text)

    def test_json_is_echoed_with_every_digit(self):
        for text in ['{"a":[123456789012345678901234567890,0.10000000000000000001,1E+400,-0]}',
                     '"é"', "null", "1.50"]:
            response = self.app.request("POST", "/json-echo", text.encode())
            self.assertEqual((response.text, response.headers["Content-Type"]),
                             (text, "application/json"))

    def test_a_body_that_is_not_json_is_rejected_with_the_reason(self):
        for body in [b"", b"{", b"[1,]", b"{} {}", b'"\xff"', b"<html>"]:
            response = self.app.request("POST", "/json-echo", body)
            self.assertEqual(response.status, 400)
            self.assertIn("the body is not JSON: ", response.text)
