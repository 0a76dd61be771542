"""Drives headless Chromium through the DevTools protocol, on a pair of pipes."""

import base64
import fcntl
import json
import os
import select
import shutil
import subprocess
from pathlib import Path

from harness import ROOT, TIME_LIMIT, execute, wait_until

PROBLEMS = ("Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening")


class Browser:
    """`problems` gathers the pages' errors, and `requests` the addresses that they load."""

    def __init__(self, profile):
        execute(ROOT / "tools/host-packages", "browser", timeout=1200)
        commands, self.commands = os.pipe()
        self.replies, replies = os.pipe()
        theirs = [fcntl.fcntl(end, fcntl.F_DUPFD, 10) for end in (commands, replies)]
        flags = ["--headless", "--disable-gpu", "--remote-debugging-pipe", f"--user-data-dir={profile}"]
        flags += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        flags += ["--no-sandbox"] * (os.geteuid() == 0)  # It does not start as root otherwise.
        self.process = subprocess.Popen(
            ["bash", "-c", f'exec "$@" 3<&{theirs[0]} 4>&{theirs[1]}', "-", shutil.which("chromium"), *flags],
            pass_fds=theirs,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        for end in (commands, replies, *theirs):
            os.close(end)
        self.unread, self.count, self.session = b"", 0, {}
        self.problems, self.requests = [], []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self):
        self.process.terminate()
        self.process.wait(TIME_LIMIT)
        os.close(self.commands)
        os.close(self.replies)

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.replies], [], [], TIME_LIMIT)[0], "Chromium does not answer"
            piece = os.read(self.replies, 1 << 20)
            assert piece, "Chromium has ended"
            self.unread += piece
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, **parameters):
        self.count += 1
        command = {"id": self.count, "method": method, "params": parameters, **self.session}
        os.write(self.commands, json.dumps(command).encode() + b"\0")
        while (message := self.receive()).get("id") != self.count:
            if message.get("method") in PROBLEMS:
                self.problems.append(message["params"])
            elif message.get("method") == "Network.requestWillBeSent":
                self.requests.append(message["params"]["request"]["url"])
        assert "error" not in message, message
        return message["result"]

    def evaluate(self, expression):
        result = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def open(self, path, width=1280, height=900, scheme="light"):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        address = Path(path).resolve().as_uri()
        self.problems, self.requests = [], []
        self.call("Page.navigate", url=address)
        is_loaded = f"location.href === '{address}' && document.readyState === 'complete'"
        wait_until(lambda: self.evaluate(is_loaded), "the page is loaded", TIME_LIMIT)

    def texts(self, selector):
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(e => e.textContent)"
        )

    def click_at(self, x, y):
        for kind in ("mouseMoved", "mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def press(self, text):
        """Clicks the first button with this text."""
        self.click_at(
            *self.evaluate(f"""{{
                const found = [...document.querySelectorAll("button")].find(b => b.textContent === "{text}");
                found.scrollIntoView({{block: "center"}});
                const box = found.getBoundingClientRect();
                [box.x + box.width / 2, box.y + box.height / 2];
            }}""")
        )

    def screenshot(self, path):
        """Of the whole page."""
        self.evaluate("scrollTo(0, 0)")
        whole = self.call("Page.getLayoutMetrics")["cssContentSize"] | {"scale": 1}
        image = self.call("Page.captureScreenshot", captureBeyondViewport=True, clip=whole)["data"]
        Path(path).write_bytes(base64.b64decode(image))
