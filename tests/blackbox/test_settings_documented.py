"""docs/configuration.md has the settings that the code declares, with their defaults."""
import os
import re
import subprocess
import unittest

from harness import BUILD, ROOT, TIMEOUT_SECONDS

# Those whose default --help cannot show, or that it takes from the machine or the program.
DESCRIBED = {"server.loops", "server.max_memory", "trace.service", "upstream.NAME.url"}
UNITS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000,
         "K": 1 << 10, "M": 1 << 20, "G": 1 << 30}
HAS_DRIVERS = all(any(BUILD.glob(f"liboutwait_{name}.*"))
                  for name in ["sqlite", "postgres", "redis"])


def normalize_amount(text):
    found = re.fullmatch(r"(\d+)(ms|s|m|h|d|K|M|G)", text)
    return str(int(found[1]) * UNITS[found[2]]) if found else text


def get_help_text(database_url):
    env = {**os.environ, "OUTWAIT_DATABASE_MAIN_URL": database_url,
           "OUTWAIT_REDIS_MAIN_URL": "redis://127.0.0.1"}
    return subprocess.run([BUILD / "tests/paths", "--help"], env=env, check=True,
                          capture_output=True, text=True, timeout=TIMEOUT_SECONDS).stdout


def get_declared_defaults(database_url):
    """The defaults of a program that uses every part; "" where there is none."""
    text = get_help_text(database_url)
    return {re.sub(r"\..*\.", ".NAME.", name): normalize_amount(default.strip('"'))
            for name, default in re.findall(r"^  --(\S+)  \((?:required|default: (.*))\)$",
                                            text, re.MULTILINE)
            if not name.startswith("test.")}


def get_documented_defaults():
    """A default is the code that starts its cell; "" if that starts with words."""
    text = (ROOT / "docs/configuration.md").read_text(encoding="utf-8").split("## Settings")[1]
    rows = re.findall(r"^\| `([\w.]+)` \| (?:`(.*?)`)?", text, re.MULTILINE)
    settings = {name: normalize_amount(default) for name, default in rows}
    shared = re.findall(r"^\| `fetch\.\*` \|(.*)", text, re.MULTILINE)[0]
    for key in re.findall(r"`(\w+)`", shared):
        settings[f"fetch.{key}"] = settings[f"upstream.NAME.{key}"]
    return settings


class Settings(unittest.TestCase):
    def setUp(self):
        self.documented = get_documented_defaults()
        self.engines = [get_declared_defaults("sqlite::memory:"),
                        get_declared_defaults("postgresql://127.0.0.1/main")]

    def test_each_setting_is_listed_with_its_default(self):
        for settings in self.engines:
            self.assertIn("server.port", settings)
            for name, default in settings.items():
                with self.subTest(name):
                    self.assertEqual(self.documented.get(name),
                                     "" if name in DESCRIBED else default)

    def test_help_marks_a_secret_as_required_and_shows_the_largest_unit(self):
        text = get_help_text("sqlite::memory:")
        self.assertIn("--session.keys  (required)", text)
        self.assertIn("--session.lifetime_ms  (default: 14d)", text)

    @unittest.skipUnless(HAS_DRIVERS, "a driver was left out")
    def test_each_listed_setting_exists(self):
        self.assertEqual(set(self.documented).difference(*self.engines), set())
