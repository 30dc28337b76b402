"""Views in a directory, and the probe's page."""
import json
import re
import tempfile
import unittest
from pathlib import Path

from harness import App

PAGE = "<ul>\n{{#rows}}\n<li>{{id}}</li>\n{{/rows}}\n</ul>\n"
RENDERED = "<ul>\n<li>1</li>\n<li>2</li>\n</ul>\n"


class Views(unittest.TestCase):
    def setUp(self):
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.directory = Path(directory.name)
        self.write("page.html", "")
        self.write("table.html", PAGE)

    def write(self, name, text, encoding="utf-8"):
        path = self.directory / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode(encoding))

    def start(self, **settings):
        return App("probe", {"views.folder": f"{self.directory}/", **settings})

    def get_startup_error(self, directory=None):
        app = App("probe", {"views.folder": directory or self.directory}, listening=False)
        self.assertEqual(app.wait(), 2)
        return "".join(app.stray_output)

    def test_a_byte_order_mark_and_crlf_change_nothing(self):
        self.write("table.html", PAGE.replace("\n", "\r\n"), "utf-8-sig")
        with self.start() as app:
            self.assertEqual(app.get("/table?rows=2").text, RENDERED)

    def test_partials_are_named_by_path_and_other_files_are_left_alone(self):
        self.write("table.html", "{{>parts/list}}")
        self.write("parts/list.HTML", PAGE)
        for other in (".#table.html", ".git/x.html", "table.html~", "notes.txt"):
            self.write(other, "{{#broken")
        with self.start() as app:
            self.assertEqual(app.get("/table?rows=2").text, RENDERED)

    def test_a_broken_view_fails_startup_with_its_file_and_line(self):
        for text, line in [("\n\n{{#rows}}", 3), ("\n{{>absent}}", 2), ("<a href={{url}}>", 1)]:
            with self.subTest(text=text):
                self.write("parts/bad.html", text)
                self.assertIn(f"{self.directory}/parts/bad.html:{line}: ", self.get_startup_error())

    def test_a_view_in_another_encoding_is_reported(self):
        for encoding in ("utf-16", "latin-1"):
            self.write("table.html", "café", encoding)
            self.assertRegex(self.get_startup_error(), r"table\.html:1: .*UTF-8")

    def test_a_view_may_have_4_mib(self):
        self.write("table.html", "x" * (4 << 20))
        with self.start() as app:
            self.assertEqual(len(app.get("/table").body), 4 << 20)
        self.write("table.html", "x" * ((4 << 20) + 1))
        self.assertRegex(self.get_startup_error(), r"table\.html.*4 MiB")

    def test_a_missing_directory_fails_startup(self):
        self.assertIn("No such file or directory",
                      self.get_startup_error(self.directory / "absent"))

    def test_a_change_shows_on_the_next_request_only_in_development(self):
        with self.start() as fixed, self.start(**{"views.reload": "on"}) as live:
            self.write("table.html", "new")
            self.assertEqual(live.get("/table?rows=2").text, "new")
            self.assertEqual(fixed.get("/table?rows=2").text, RENDERED)
            self.write("table.html", "\n{{/rows}}")
            self.assertEqual(live.get("/table").status, 500)
            live.wait_for_log("request failed", "table.html:2: ")
            self.write("table.html", "mended")
            self.assertEqual(live.get("/table").text, "mended")

    def test_a_hundred_thousand_rows_render(self):
        with App("probe") as app:
            page = app.get("/table?rows=100000").text
        self.assertEqual(len(re.findall("<tr>", page)), 100_000)
        self.assertIn("<td>100000</td><td>Item &lt;100000&gt; &amp; co</td><td>10000099</td>", page)

    def test_render_rejects_endless_partials_and_reports_the_reason(self):
        def render(**body):
            return app.request("POST", "/render", json.dumps(body))
        with App("probe") as app:
            good = render(template="{{>p}}", data={"n": "عالم"}, partials={"p": "{{n}}"})
            endless = render(template="{{>p}}", partials={"p": "{{>p}}"})
        self.assertEqual((good.text, endless.status), ("عالم", 400))
        self.assertIn("line 1", endless.text)
