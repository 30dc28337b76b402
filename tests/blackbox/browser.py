"""Headless Chromium, driven over its DevTools pipe."""
import base64
import json
import os
import select
import shutil
import subprocess
import tempfile

from harness import TIMEOUT_SECONDS

PROGRAM = shutil.which("chromium") or shutil.which("chromium-browser")

# It resolves no names and uses no proxy, so no traffic leaves this machine. Names under .test are
# loopback, which gives the tests a second site.
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
         "--disable-dev-shm-usage", "--remote-debugging-pipe",
         "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


class Browser:
    """One tab."""

    def __init__(self):
        assert PROGRAM, "install chromium"
        self._profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        # Chromium reads commands from descriptor 3 and writes responses to descriptor 4.
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", PROGRAM, *FLAGS,
             *as_root, f"--user-data-dir={self._profile.name}", "about:blank"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0)
        self._unread, self._last_id, self._session, self.events = b"", 0, {}, []
        try:
            tab = self.call("Target.createTarget", url="about:blank")
            self._session = self.call("Target.attachToTarget", flatten=True, **tab)
            for domain in ("Page", "Network"):
                self.call(f"{domain}.enable")
        except BaseException:
            self._process.kill()
            raise

    def _receive(self):
        while b"\0" not in self._unread:
            ready, _, _ = select.select([self._process.stdout], [], [], 3 * TIMEOUT_SECONDS)
            more = ready and self._process.stdout.read(1 << 16)
            assert more, "the browser stopped responding"
            self._unread += more
        text, self._unread = self._unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        self._last_id += 1
        command = {"id": self._last_id, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(command).encode() + b"\0")
        while (message := self._receive()).get("id") != self._last_id:
            pass
        assert "error" not in message, message
        return message["result"]

    def get_events(self, event):
        """Returns the parameters of each `event` since the page began to load."""
        return [each["params"] for each in self.events if each["method"] == event]

    def run(self, script):
        response = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in response, response
        return response["result"].get("value")

    def _load(self, start):
        """Returns the status of the page that start() leads to."""
        self.events.clear()
        start()
        while not (self.get_events("Page.frameNavigated")
                   and self.get_events("Page.loadEventFired")):
            self._receive()
        return [each["response"]["status"] for each in self.get_events("Network.responseReceived")
                if each["type"] == "Document"][-1]

    def open(self, url):
        return self._load(lambda: self.call("Page.navigate", url=url))

    def click(self, selector):
        self.run(f"document.querySelector({json.dumps(selector)}).click()")

    def follow_link(self, selector):
        return self._load(lambda: self.click(selector))

    def type(self, selector, text):
        self.run(f"(field => {{ field.focus(); field.select(); }})"
                 f"(document.querySelector({json.dumps(selector)}))")
        self.call("Input.insertText", text=text)

    def query_all(self, selector, what="textContent"):
        return self.run(f"[...document.querySelectorAll({json.dumps(selector)})]"
                        f".map(each => each.{what})")

    def resize(self, width, height, mobile=False):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=mobile)

    def take_screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def close(self):
        self._process.stdin.close()  # EOF makes Chromium exit
        try:
            self._process.wait(TIMEOUT_SECONDS)
        finally:
            self._process.kill()
            self._process.wait()
            self._process.stdout.close()
            self._profile.cleanup()
