"""Sessions in a sealed cookie."""
import base64

from harness import wait_until
from sessions import KEY, SessionsTest, get_cookie, get_set_cookies, start_app

# Sealed under KEY by another implementation of docs/sessions.md, to expire in 3000 and in 2001.
# Browsers hold such cookies, so every later version must open the first.
FORMAT_1 = ("AW5iyLOmkTVkNiTixnhPNWTMmbxcDzxGQ81VNZoOqMaBeGWq2HcETB+PaRYI"
            "zs/Bkd3T5F1wwwRjZg2oNeILL00M8S6kcgR5MMxfyKT5ILeEL8r8hy3g")
EXPIRED = ("Afgz7zetuWgfDbd+2LqfzM2NFFqp5SjZwyVMQ51kuI4YHGQ0TeeQesPJ0Iw+"
           "W2q2wCaUzkqmB4tBVtTmXu/gEq0QD22C9bvoPXP41dqEkvO3eay/rfua")
NEW_KEY = "another-key-for-the-tests-and-nothing-else"
NOBODY = {"user": None, "a": None, "b": None}


class Sessions(SessionsTest):
    def send_request(self, query="", cookie=None, kind="plain", app=None):
        return (app or self.app).get(f"/session/{kind}?{query}", cookie and {"Cookie": cookie})

    def test_changes_reach_the_next_request_from_every_kind_of_action_and_hook(self):
        for kind in "plain", "pair", "blocking":
            with self.subTest(kind):
                response = self.send_request("before.in=ada&before.push=1&push=2&after.b=%E2%98%83",
                                             kind=kind)
                self.assertEqual(self.send_request(cookie=get_cookie(response), kind=kind).json,
                                 {"user": "ada", "a": ["1", "2"], "b": "☃"})
                self.assertEqual(response.headers.get_all("Cache-Control"), ["no-store"])

    def test_the_cookie_has_safe_attributes_and_hides_its_content(self):
        response = self.send_request("a=plaintext")
        self.assertRegex(get_set_cookies(response)[0],
                         r"^session=[\w+/=]+; Max-Age=1209600; HttpOnly; SameSite=Lax; Path=/$")
        self.assertNotIn(b"plaintext", base64.b64decode(get_cookie(response)[len("session="):]))

    def test_each_cookie_has_its_own_salt(self):
        self.assertEqual(len({get_cookie(self.send_request("a=1"))[:40] for _ in range(20)}), 20)

    def test_reading_sets_nothing_and_varies_by_cookie(self):
        for cookie in None, get_cookie(self.send_request("a=1")):
            response = self.send_request("remove=b", cookie)
            self.assertEqual((get_set_cookies(response), response.headers.get_all("Vary")),
                             ([], ["Cookie"]))

    def test_a_value_that_was_read_is_a_copy(self):
        self.assertEqual(self.send_request("push=1&push=").json["a"], ["1"])

    def test_remove_and_clear_keep_the_user(self):
        cookie = get_cookie(self.send_request("in=ada&a=1&b=2"))
        for query, b in ("remove=a", "2"), ("clear", None):
            self.assertEqual(self.send_request(cookie=get_cookie(
                self.send_request(query, cookie))).json, {"user": "ada", "a": None, "b": b})

    def test_an_empty_session_removes_its_cookie(self):
        for first, then in ("in=ada&a=1", "out"), ("a=1", "clear"), ("a=1", "remove=a"):
            response = self.send_request(then, get_cookie(self.send_request(first)))
            self.assertEqual(response.json, NOBODY)
            self.assertRegex(get_set_cookies(response)[0], "^session=; Max-Age=0;")
            self.assertEqual(response.headers["Cache-Control"], "no-store")

    def test_signing_in_starts_a_new_session(self):
        response = self.send_request("in=bob", f"session={FORMAT_1}")
        self.assertEqual(self.send_request(cookie=get_cookie(response)).json,
                         {**NOBODY, "user": "bob"})
        self.assertIn("Max-Age=1209600;", get_set_cookies(response)[0])

    def test_a_change_keeps_the_expiry(self):
        self.assertRegex(get_set_cookies(self.send_request("b=1", f"session={FORMAT_1}"))[0],
                         r"Max-Age=\d{11};")

    def test_a_user_must_be_text(self):
        for user in "", "%FF":
            self.assertEqual(self.send_request(f"in={user}").status, 400)

    def test_format_1_still_opens(self):
        self.assertEqual(self.send_request(cookie=f"session={FORMAT_1}").json,
                         {"user": "ada", "a": [1, "é"], "b": None})

    def test_a_tampered_or_expired_cookie_is_no_session(self):
        good = get_cookie(self.send_request("in=ada1"))[len("session="):]
        changed = [good[:i] + chr(ord(good[i]) ^ 1) + good[i + 1:] for i in range(len(good))]
        cut = [good[:i] for i in range(len(good))]
        for value in *changed, *cut, good + "AAAA", good + "====", "=" * 80, "A" * 5000, EXPIRED:
            self.assertEqual(self.send_request(cookie=f"session={value}").json, NOBODY, value)

    def test_a_session_expires_whatever_the_browser_does(self):
        with start_app({"session.lifetime_ms": 20}) as app:
            cookie = get_cookie(self.send_request("in=ada", app=app))
            wait_until(lambda: self.send_request(cookie=cookie, app=app).json == NOBODY,
                       "the expiry")

    def test_a_cookie_of_another_key_or_name_is_no_session(self):
        for key, name in (NEW_KEY, "session"), (KEY, "renamed"):
            with start_app({"session.keys": key, "session.cookie": name}) as app:
                self.assertEqual(self.send_request(cookie=f"{name}={FORMAT_1}", app=app).json,
                                 NOBODY)

    def test_a_planted_cookie_does_not_hide_the_real_one(self):
        self.assertEqual(self.send_request(cookie=f"session=x; session={FORMAT_1}").json["user"],
                         "ada")

    def test_a_session_of_an_old_key_is_sealed_again(self):
        with start_app({"session.keys": f"{NEW_KEY}, {KEY}"}) as app:
            response = self.send_request(cookie=f"session={FORMAT_1}", app=app)
            self.assertEqual(
                get_set_cookies(self.send_request(cookie=get_cookie(response), app=app)), [])
        with start_app({"session.keys": NEW_KEY}) as app:
            self.assertEqual(self.send_request(cookie=get_cookie(response), app=app).json["user"],
                             "ada")

    def test_under_tls_only_this_host_can_set_the_cookie(self):
        with start_app({"server.public_url": "https://shop.example"}) as app:
            response = self.send_request("in=ada", app=app)
            self.assertRegex(get_set_cookies(response)[0], "^__Host-session=.*; Secure;")
            self.assertEqual(self.send_request(cookie=get_cookie(response), app=app).json["user"],
                             "ada")
            self.assertEqual(self.send_request(cookie=f"session={FORMAT_1}", app=app).json, NOBODY)

    def test_a_failure_undoes_the_changes(self):
        for kind in "plain", "pair", "blocking":
            self.assertEqual(get_set_cookies(self.send_request("in=ada&fail", kind=kind)), [])
            response = self.send_request("in=ada&fail&recover&error.b=1", kind=kind)
            self.assertEqual(self.send_request(cookie=get_cookie(response)).json,
                             {**NOBODY, "b": "1"})

    def test_a_blocking_action_that_timed_out_changes_nothing(self):
        response = self.send_request("before.b=1&recover", f"session={FORMAT_1}", "late")
        self.assertEqual((get_set_cookies(response), response.json["user"], response.json["b"]),
                         ([], "ada", None))

    def test_after_the_sending_it_can_be_read_but_not_changed(self):
        self.send_request("in=grace&log&sent.a=1")
        self.app.wait_for_log("sent", "grace")
        self.app.wait_for_log("misuse", "after the response was sent")

    def test_a_session_too_large_for_its_cookie_fails_clearly(self):
        self.assertEqual(self.send_request("a=" + "x" * 2900).status, 200)
        self.assertEqual(self.send_request("a=" + "x" * 3000).status, 500)
        self.app.wait_for_log("request failed", "browsers keep at most 4096")

    def test_using_sessions_without_turning_them_on_is_a_misuse(self):
        with start_app({"test.sign_in": "", "session.keys": None}) as app:
            self.assertEqual(self.send_request(app=app).status, 500)
            app.wait_for_log("misuse", "ow_app_sessions")

    def test_it_does_not_start_without_a_good_key(self):
        for keys in None, "", "hunter2", f"{KEY},hunter2":
            text = self.get_startup_error({"session.keys": keys})
            self.assertRegex(text, "session.keys.*openssl rand -base64 32")
            self.assertNotRegex(text, f"hunter2|{KEY}")

    def test_it_does_not_start_with_a_bad_setting(self):
        for name, value in ("keys", f"{KEY}," * 9), ("cookie", "a b"), ("lifetime_ms", "off"):
            self.assertIn(f"session.{name}", self.get_startup_error({f"session.{name}": value}))
