"""The `outwait` command."""
import subprocess

from adopt import Case
from harness import ROOT

COMMAND = ROOT / "scripts/outwait.sh"


class Command(Case):
    def assert_rejected(self, arguments, message):
        before = sorted(self.directory.rglob("*"))
        done = subprocess.run([COMMAND, *arguments], cwd=self.directory, capture_output=True,
                              text=True)
        self.assertNotEqual(done.returncode, 0)
        self.assertIn(message, done.stderr)
        self.assertEqual(sorted(self.directory.rglob("*")), before)

    def test_every_file_takes_the_name(self):
        project = self.create_project(COMMAND, "my-shop")
        self.assertIn("/bin/my-shop ", (project / "my-shop.service").read_text())
        for file in filter(lambda path: path.is_file(), project.rglob("*")):
            self.assertNotIn("starter", file.name + file.read_text())

    def test_a_bad_name_is_rejected(self):
        for name in "", "Shop", "9lives", "a b", "a/b", "../a", "-a", "é", "a\nb", "test", "a" * 32:
            with self.subTest(name):
                self.assert_rejected(["new", name], "cannot be a name")

    def test_what_exists_is_left_alone(self):
        (self.directory / "folder").mkdir()
        (self.directory / "file").touch()
        (self.directory / "link").symlink_to("nowhere")
        for name in "folder", "file", "link":
            self.assert_rejected(["new", name], f'"{name}" already exists')

    def test_other_arguments_get_the_usage(self):
        for arguments in [], ["new"], ["new", "a", "b"], ["old", "a"]:
            self.assert_rejected(arguments, "Usage: outwait new NAME")
