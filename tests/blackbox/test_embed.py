"""outwait_embed, in a CMake project of a user's."""
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import ROOT

PROJECT = f"""cmake_minimum_required(VERSION 4.4)
project(list C)
include("{ROOT}/cmake/embed.cmake")
add_executable(list list.c)
target_include_directories(list PRIVATE "{ROOT}/include")
outwait_embed(list assets public)
"""
PROGRAM = r"""#include <outwait/files.h>
#include <stdio.h>
extern const ow_embedded assets;
int main(void) {
    for (const ow_embedded_file *file = assets.files; file < assets.files + assets.count; file++) {
        printf("%s=", file->name);
        fwrite(file->content.data, 1, file->content.len + 1, stdout);
    }
}
"""


class Embed(unittest.TestCase):
    def setUp(self):
        directory = tempfile.TemporaryDirectory(prefix="a [project] ")
        self.addCleanup(directory.cleanup)
        self.project = Path(directory.name)
        self.public = self.project / "public"
        self.public.mkdir()
        (self.project / "CMakeLists.txt").write_text(PROJECT)
        (self.project / "list.c").write_text(PROGRAM)
        self.run_in_project("cmake", "-B", "build")

    def run_in_project(self, *command):
        done = subprocess.run(command, cwd=self.project, capture_output=True)
        self.assertEqual(done.returncode, 0, done)
        return done.stdout

    def write(self, files):
        for name, content in files.items():
            (self.public / name).parent.mkdir(exist_ok=True)
            (self.public / name).write_bytes(content)
            os.utime(self.public / name, (1, 1))

    def assert_built_with(self, files):
        self.run_in_project("cmake", "--build", "build")
        self.assertEqual(self.run_in_project("build/list"),
                         b"".join(name.encode() + b"=" + files[name] + b"\0"
                                  for name in sorted(files, key=str.encode)))

    def test_each_build_has_the_visible_files_as_they_are(self):
        self.assert_built_with({})
        files = {name: name.encode() for name in
                 ("a;b", "c[d", 'e]"f', "é ${x}@y@", "g\\h", "sub/x", "sub.txt", ".well-known/s")}
        files |= {"empty": b"", "bytes": bytes(range(256))}
        self.write(files | dict.fromkeys((".env", ".git/config", "a~", "#a#", "a.bak"), b"no"))
        self.assert_built_with(files)

        files["sub/x"] = b"other"
        del files["a;b"]
        (self.public / "a;b").unlink()
        self.write(files)
        self.assert_built_with(files)
