"""The demo's pairs, as a client that is not a browser sees them."""
import contextlib
import unittest

from demo import run_demo


class DemoActions(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        stack = contextlib.ExitStack()
        cls.addClassCleanup(stack.close)
        cls.demo = stack.enter_context(run_demo())

    def test_the_finder_gives_the_index_that_its_blocking_function_found(self):
        self.assertEqual(self.demo.get("/find?number=11").json,
                         {"number": 11, "found": True, "index": 4})
        self.assertFalse(self.demo.get("/find?number=12").json["found"])

    def test_the_finder_names_a_bad_number(self):
        response = self.demo.get("/find?number=many")
        self.assertEqual((response.status, list(response.json["errors"])), (400, ["number"]))

    def test_both_user_lists_are_the_same_and_their_halves_are_not_routes(self):
        users = self.demo.get("/users/list").json
        self.assertEqual(len(users["users"]), 7)
        self.assertEqual(self.demo.get("/users/list-by-event").json, users)
        for half in ("listAsync", "listCompleted"):
            self.assertEqual(self.demo.get(f"/users/{half}").status, 404)

    def test_the_whole_timeline_is_its_three_pairs(self):
        alone = [self.demo.get(f"/timeline/{name}").json["feeds"][0]
                 for name in ("posts", "mentions", "messages")]
        self.assertEqual(self.demo.get("/timeline").json["feeds"], alone)
        self.assertEqual([len(feed["entries"]) for feed in alone], [3, 2, 2])

    def test_the_source_is_shown_but_not_the_settings(self):
        self.assertEqual([self.demo.get(f"/source/{name}").status
                          for name in ("product.c", "outwait.ini")], [200, 404])
