"""Drives headless Chromium through its DevTools protocol, over a pipe."""

import base64
import fcntl
import json
import os
import select
import subprocess
import tempfile

from test.perf_support.case import tool

_TIMEOUT = 120
_KEY_CODES = {
    "Enter": 13,
    "Escape": 27,
    "Tab": 9,
    "ArrowDown": 40,
    "ArrowUp": 38,
}


class Browser:
    def __init__(self):
        self._profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        its_input, self._out = os.pipe()
        self._in, its_output = os.pipe()
        # It wants descriptors 3 and 4, so these must be neither.
        theirs = [
            fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 5)
            for fd in (its_input, its_output)
        ]
        command = ["bash", "-c", 'exec "$@" 3<&{} 4>&{}'.format(*theirs), "-"]
        command += [tool("chromium"), "--headless", "--remote-debugging-pipe"]
        command += ["--no-sandbox"] if os.geteuid() == 0 else []
        command += [
            *("--disable-gpu", "--disable-quic", "--no-first-run"),
            *("--disable-background-networking", "--disable-sync"),
            *(
                "--disable-component-update",
                "--host-resolver-rules=MAP * ~NOTFOUND",
            ),
            f"--user-data-dir={self._profile.name}",
        ]
        self._process = subprocess.Popen(
            command, pass_fds=theirs, stderr=subprocess.DEVNULL
        )
        for descriptor in its_input, its_output, *theirs:
            os.close(descriptor)
        self.errors = []
        self._buffer, self._serial, self._session = b"", 0, {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call(
            "Target.attachToTarget", flatten=True, **target
        )
        self.call("Runtime.enable")
        self.call("Page.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(1300, 900)

    def close(self):
        os.close(self._out)
        self._process.terminate()
        self._process.wait()
        os.close(self._in)
        self._profile.cleanup()

    def _receive(self):
        while b"\0" not in self._buffer:
            assert select.select([self._in], [], [], _TIMEOUT)[0], "no answer"
            piece = os.read(self._in, 1 << 20)
            assert piece, "Chromium has ended"
            self._buffer += piece
        text, _, self._buffer = self._buffer.partition(b"\0")
        message = json.loads(text)
        if message.get("method") in (
            "Runtime.exceptionThrown",
            "Page.javascriptDialogOpening",
        ):
            self.errors.append(message["params"])
        return message

    def call(self, method, until=None, **parameters):
        """`until` names an event to wait for, in place of the answer."""
        self._serial += 1
        request = {"id": self._serial, "method": method, "params": parameters}
        os.write(
            self._out, json.dumps(request | self._session).encode() + b"\0"
        )
        while True:
            message = self._receive()
            assert "error" not in message, message
            if (
                message.get("method") == until
                if until
                else message.get("id") == self._serial
            ):
                return message.get("result")

    def evaluate(self, expression):
        answer = self.call(
            "Runtime.evaluate",
            expression=expression,
            awaitPromise=True,
            returnByValue=True,
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def open(self, path):
        self.call(
            "Page.navigate", url=path.as_uri(), until="Page.loadEventFired"
        )
        self.evaluate("ready")

    def reload(self):
        self.call("Page.reload", until="Page.loadEventFired")
        self.evaluate("ready")

    def go(self, steps):
        self.evaluate(
            "new Promise((done) => { "
            "addEventListener('popstate', () => done(), {once: true}); "
            f"history.go({steps}); }})"
        )

    def resize(self, width, height):
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width, height=height, deviceScaleFactor=1, mobile=False,
        )  # fmt: skip
        self.settle()

    def use_colours(self, scheme):
        self.call(
            "Emulation.setEmulatedMedia",
            features=[{"name": "prefers-color-scheme", "value": scheme}],
        )
        self.settle()

    def settle(self):
        self.evaluate(
            "new Promise((done) => "
            "requestAnimationFrame(() => setTimeout(done)))"
        )

    def press(self, *keys):
        for key in keys:
            text = {"Enter": "\r"}.get(key, key if len(key) == 1 else "")
            event = {
                "key": key,
                "windowsVirtualKeyCode": _KEY_CODES.get(key, 0),
            }
            self.call(
                "Input.dispatchKeyEvent", type="keyDown", text=text, **event
            )
            self.call("Input.dispatchKeyEvent", type="keyUp", **event)

    def drag(self, start, end):
        for kind, (x, y) in (
            ("mousePressed", start),
            ("mouseMoved", end),
            ("mouseReleased", end),
        ):
            self.call(
                "Input.dispatchMouseEvent",
                type=kind,
                x=x,
                y=y,
                button="left",
                clickCount=1,
            )

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])
