"""The check on the dependency order of the directories in src/."""
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import BUILD, ROOT


def run(top, *arguments):
    return subprocess.run([ROOT / "scripts/check-layers.sh", *arguments], cwd=top,
                          capture_output=True, text=True)


def check(path, included):
    with tempfile.TemporaryDirectory() as top:
        files = {"base/list.h": "", "net/dns/resolver.h": "", path: f"#include {included}\n"}
        for name, text in files.items():
            file = Path(top, "src", name)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        return run(top)


class Layers(unittest.TestCase):
    def test_a_directory_may_include_itself_earlier_ones_and_the_system(self):
        for path, included in [("net/a.c", '"base/list.h"'), ("net/a.c", '"net/dns/resolver.h"'),
                               ("base/a.c", "<net/if.h>")]:
            with self.subTest(included):
                self.assertEqual(check(path, included).returncode, 0)

    def test_a_later_directory_is_rejected_however_it_is_spelled(self):
        for included in ['"net/dns/resolver.h"', "<net/dns/resolver.h>",
                         '"../net/dns/resolver.h"', '"base/../net/dns/resolver.h"']:
            with self.subTest(included):
                result = check("base/a.c", included)
                self.assertNotEqual(result.returncode, 0)
                self.assertIn("src/base/a.c:1: ", result.stdout)

    def test_a_directory_that_is_not_in_the_order_is_rejected(self):
        result = check("misc/a.c", "<stdio.h>")
        self.assertNotEqual(result.returncode, 0)
        self.assertIn("src/misc is not in the list", result.stdout)

    def test_a_call_to_a_later_directory_is_rejected_though_nothing_is_included(self):
        files = {"base/a.c": "void later(void); void f(void) { later(); }",
                 "net/b.c": "void later(void) {}"}
        with tempfile.TemporaryDirectory() as top:
            for name, text in files.items():
                source = Path(top, "src", name)
                built = Path(top, "CMakeFiles/outwait.dir/src", f"{name}.o")
                for file in source, built:
                    file.parent.mkdir(parents=True)
                source.write_text(text)
                subprocess.run(["cc", "-c", source, "-o", built], check=True)
            result = run(top, top)
        self.assertNotEqual(result.returncode, 0)
        self.assertIn("src/base/a.c: may not use later", result.stdout)

    def test_this_build_keeps_the_order(self):
        result = run(ROOT, BUILD)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
