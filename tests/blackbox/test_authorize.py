"""The stock authorization filters."""
from urllib.parse import parse_qs, urlsplit

from sessions import TOKENS, SessionsTest, get_cookie

BROWSER = {"Accept": "text/html,*/*;q=0.8"}


class Bearer(SessionsTest):
    def get_challenge(self, header, path="/listed"):
        response = self.app.get(path, header and {"Authorization": header})
        return response.status, response.headers["WWW-Authenticate"]

    def test_each_listed_token_is_admitted(self):
        for header in f"Bearer {TOKENS[0]}", f"bEARER   {TOKENS[1]}  ":
            self.assertEqual(self.get_challenge(header), (200, None))

    def test_with_no_token_the_challenge_has_no_error(self):
        for header in None, f"Basic {TOKENS[0]}", TOKENS[0]:
            self.assertEqual(self.get_challenge(header), (401, "Bearer"))

    def test_any_other_token_is_invalid(self):
        for token in TOKENS[0][:-1], TOKENS[0] + "0", TOKENS[0].upper():
            self.assertEqual(self.get_challenge(f"Bearer {token}"),
                             (401, 'Bearer error="invalid_token"'))

    def test_a_malformed_header_is_a_bad_request(self):
        for header in "Bearer", "Bearer =", "Bearer a b", f"Bearer {','.join(TOKENS)}":
            self.assertEqual(self.get_challenge(header), (400, 'Bearer error="invalid_request"'))
        twice = {"Authorization": f"Bearer {TOKENS[0]}", "authorization": "Bearer x"}
        self.assertEqual(self.app.get("/listed", twice).status, 400)

    def test_the_applications_check_may_wait_reject_and_fail(self):
        for token, status in ("good", 200), ("bad", 401), ("down", 500):
            self.assertEqual(self.get_challenge(f"Bearer {token}", "/checked")[0], status)

    def test_it_does_not_start_with_missing_short_or_unsendable_tokens(self):
        for tokens in None, ",", "short", "long-enough-but-not-a-token!":
            self.assertIn("api.tokens", self.get_startup_error({"api.tokens": tokens}))


class SignIn(SessionsTest):
    def test_a_signed_in_user_is_admitted(self):
        cookie = get_cookie(self.app.get("/session/plain?in=ada"))
        self.assertEqual(self.app.get("/private/x", {"Cookie": cookie}).text, "ok")

    def test_a_session_with_no_user_gets_401(self):
        cookie = get_cookie(self.app.get("/session/plain?a=1"))
        response = self.app.get("/private/x", {"Cookie": cookie})
        self.assertEqual((response.status, response.headers["WWW-Authenticate"]), (401, "Cookie"))

    def test_a_browser_is_sent_to_sign_in_with_its_address(self):
        expected = "/private/a%20b?x=1&y=%26{}"
        response = self.app.get(expected, BROWSER)
        target = urlsplit(response.headers["Location"])
        self.assertEqual((response.status, target.path, parse_qs(target.query)),
                         (303, "/private/sign-in", {"return_to": [expected]}))

    def test_a_post_or_a_long_address_is_not_returned_to(self):
        for method, path in ("POST", "/private/x"), ("GET", "/private/" + "x" * 3000):
            response = self.app.request(method, path, headers=BROWSER)
            self.assertEqual(response.headers["Location"], "/private/sign-in")

    def test_the_sign_in_page_is_open_but_no_other_route_at_its_path(self):
        self.assertEqual(self.app.get("/private/sign-in", BROWSER).status, 200)
        self.assertEqual(self.app.request("DELETE", "/private/sign-in").status, 401)

    def test_the_sign_in_path_must_be_local(self):
        for path in "in", "//other.example", "/in?x=1":
            self.assertIn("must be a path on this site",
                          self.get_startup_error({"test.sign_in": path}))
