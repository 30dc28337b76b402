"""FetchContent, from a repository made of the files as they are now."""
import shutil

from adopt import Case, build, run
from harness import ROOT


class Git(Case):
    def test_it_builds_an_application_and_nothing_else(self):
        origin = self.directory / "origin"
        for directory in "bench", "cmake", "examples", "include", "src", "tests":
            shutil.copytree(ROOT / directory, origin / directory)
        shutil.copy(ROOT / "CMakeLists.txt", origin)
        run("git", "init", cwd=origin)
        run("git", "add", ".", cwd=origin)
        run("git", "-c", "user.name=test", "-c", "user.email=test@localhost",
            "-c", "commit.gpgsign=false", "commit", "-m", "Test", cwd=origin)

        project = self.create_project(ROOT / "scripts/outwait.sh", "shop")
        build(project, f"-DOUTWAIT_GIT={origin.as_uri()}", "-DCMAKE_C_FLAGS=")
        self.assert_serves_a_fan_out(project / "build/shop", project)

        built = {directory.name for directory in project.glob("build/_deps/outwait-build/*/*.dir")
                 if any(directory.rglob("*.o"))}
        self.assertEqual(built - {"outwait_llhttp.dir"}, {"outwait.dir"})
        self.assertIn("Total Tests: 1\n", run("ctest", "--test-dir", project / "build", "-N"))
