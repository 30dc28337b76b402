"""Uploads from a real browser's form, seen through the probe."""
import contextlib
import json
import tempfile
from pathlib import Path

from browser import Browser
from raw_http import ServerTest
from uploads import MB, make_random_bytes

FORM = """<form method="post" action="/inspect" enctype="multipart/form-data">
<input name="note"><input type="file" name="photos" multiple><input type="file" name="unused">
<button>Send</button></form>"""


class BrowserUploads(ServerTest):
    def submit(self, browser, paths):
        browser.open(f"http://127.0.0.1:{self.app.port}/plaintext")  # for the probe's origin
        browser.run(f"document.body.innerHTML = {json.dumps(FORM)}")
        browser.run("document.forms[0].acceptCharset = 'utf-8'")
        browser.type("[name=note]", "Grüße 世界")
        field = browser.call("Runtime.evaluate", expression="document.forms[0].photos")["result"]
        browser.call("DOM.setFileInputFiles", objectId=field["objectId"], files=paths)
        self.assertEqual(browser.follow_link("button"), 200)
        return json.loads(browser.query_all("pre")[0])

    def test_chosen_files_arrive_in_memory_or_spooled_and_an_unused_input_is_no_file(self):
        with tempfile.TemporaryDirectory() as directory, contextlib.closing(Browser()) as browser:
            for size in 10, 3 * MB:
                files = {'日本 "1" 100%.png': size, "empty": 0}
                for name, length in files.items():
                    Path(directory, name).write_bytes(make_random_bytes(length))
                seen = self.submit(browser, [str(Path(directory, name)) for name in files])
                self.assertEqual(seen["form"], [["note", "Grüße 世界"]])
                self.assertEqual(seen["files"], [["photos", *file] for file in files.items()])
