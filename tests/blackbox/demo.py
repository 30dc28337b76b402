"""Starts the demo and its mock services."""
import contextlib

from harness import App


@contextlib.contextmanager
def run_demo(extra=None):
    with App("demo-services") as services:
        url = f"http://127.0.0.1:{services.port}"
        names = ["catalog", "warehouse", "opinions", "social"]
        settings = {**{f"upstream.{name}.url": url for name in names},
                    **{f"downloads.url{k}": f"{url}/reports/{k}" for k in (1, 2, 3)}}
        with App("demo", {**settings, **(extra or {})}) as demo:
            yield demo
