"""A few seconds of `make soak`, and its detection of resource growth."""
import unittest

from harness import BUILD
from postgres import PROGRAMS
from soak import TOLERANCE, Soak, find_growing_metrics


class Soaking(unittest.TestCase):
    @unittest.skipUnless(PROGRAMS and (BUILD / "tests/soak").exists(),
                         "install postgresql and libpq-dev")
    def test_each_token_comes_back_to_its_own_client_whatever_misbehaves(self):
        Soak(seconds=3, seed=1).run()

    def test_a_steady_rise_is_growth_but_warming_up_and_a_spike_are_not(self):
        flat = {name: [0] * 10 + [5000] * 19 + [9000] for name in TOLERANCE}
        self.assertEqual(find_growing_metrics(flat), [])
        for name in TOLERANCE:
            self.assertEqual(find_growing_metrics({**flat, name: range(0, 3000, 100)}), [name])
