"""Follows docs/tutorial.md from an installed prefix, with the code that is on the page."""
import re

from adopt import Case, build, install, run, serve
from harness import ROOT


def append(file, text):
    file.write_text(file.read_text() + text)


class Tutorial(Case):
    def follow_tutorial(self, project):
        page = (ROOT / "docs/tutorial.md").read_text()
        for code, name in re.findall(r"(?s)```c\n(/\* (\S+) \*/\n.*?)```", page):
            (project / name).write_text(code)
        append(project / "src/app.h", "".join(re.findall(r"`(void add_\w+\(.*?\);)`", page)))
        append(project / "outwait.ini", "".join(re.findall(r"(?s)```ini\n(.*?)```", page)))
        append(project / "CMakeLists.txt", "".join(re.findall(r"(?s)```cmake\n(.*?)```", page)))
        calls = "".join(re.findall(r"`(add_\w+\(app\);)`", page))
        app, last = project / "src/app.c", "add_mock_catalog(app);"
        app.write_text(app.read_text().replace(last, last + calls))

    def test_each_step_works(self):
        prefix = self.directory / "prefix"
        install(prefix)
        project = self.create_project(prefix / "bin/outwait", "shop")
        self.follow_tutorial(project)
        build(project, f"-DCMAKE_PREFIX_PATH={prefix}")
        self.assert_serves_a_fan_out(project / "build/shop", project)

        form = {"Content-Type": "application/x-www-form-urlencoded"}
        with serve(project / "build/shop", project) as app:
            self.assertEqual([item["name"] for item in app.get("/compare/1/2").json],
                             ["Teapot"] * 2)
            self.assertEqual(app.request("POST", "/orders", "item=1&count=2", form).json, {"id": 1})
            self.assertEqual(app.request("POST", "/orders", "item=1&count=0", form).status, 400)
            self.assertEqual(app.get("/orders").json, [{"id": 1, "name": "Teapot", "count": 2}])

        unit = project / "shop.service"
        unit.write_text(unit.read_text().replace("/usr/local/bin", str(project / "build")))
        self.assertNotIn("shop.service", run("systemd-analyze", "verify", unit))
