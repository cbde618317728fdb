"""Drives the system's Firefox through geckodriver. Playwright needs a build of its own."""

import os
import subprocess
from contextlib import contextmanager
from urllib.parse import urljoin

import httpx

from browsers import program
from servers import free_port, wait_until

TAB, ENTER = "\ue004", "\ue007"  # WebDriver's codes for those keys.

# geckodriver's own profile switches off updates, data reports and safe browsing.
_QUIET = {
    "app.normandy.enabled": False,
    "browser.region.network.url": "",
    "browser.region.update.enabled": False,
    "dom.push.connection.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "telemetry.fog.test.localhost_port": -1,
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.server": "",
}
# Firefox's window cannot be as narrow as a phone, but a frame can.
_INTO_A_FRAME = """
    const [url, width] = arguments;
    const frame = Object.assign(document.createElement("iframe"), {width, height: 740});
    frame.style.boxSizing = "content-box";
    frame.src = url;
    document.body.replaceChildren(frame);
    return new Promise((resolve) => frame.addEventListener("load", () => resolve()));
"""


class Firefox:
    """One WebDriver session. Elements are named by CSS selectors."""

    def __init__(self, http, session):
        self._http, self._session = http, session

    def command(self, path, body=None):
        method = "GET" if body is None else "POST"
        reply = self._http.request(method, f"/session/{self._session}/{path}", json=body)
        assert reply.is_success, reply.text
        return reply.json()["value"]

    def run(self, script, *arguments):
        return self.command("execute/sync", {"script": script, "args": arguments})

    def open(self, url, width):
        """Open `url` in a frame on the proxy's 404 page, which has no CSP to bar downloads."""
        self.command("url", {"url": urljoin(url, "/no-such-page")})
        self.run(_INTO_A_FRAME, url, width)
        self.command("frame", {"id": 0})

    def text(self, selector):
        return self.run("return document.querySelector(arguments[0])?.innerText ?? ''", selector)

    def wait_for(self, selector, text):
        wait_until(lambda: text in self.text(selector), 60)

    def type(self, selector, keys):
        """Focus an element, and press the keys wherever they then lead."""
        self.run("document.querySelector(arguments[0]).focus()", selector)
        presses = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.command("actions", {"actions": [{"type": "key", "id": "keys", "actions": presses}]})


@contextmanager
def firefox(downloads):
    """Yield a headless Firefox that saves its downloads in that folder."""
    preferences = {"browser.download.folderList": 2, "browser.download.dir": str(downloads)}
    preferences["browser.download.alwaysOpenPanel"] = False
    options = {
        "binary": os.path.realpath(program("firefox-esr", "firefox")),
        "args": ["-headless"],
        "prefs": _QUIET | preferences,
    }
    port = free_port()
    ports = ["--port", str(port), "--websocket-port", str(free_port())]
    # Without this, a release of Firefox ignores `services.settings.server`.
    environment = os.environ | {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
    command = [program("geckodriver"), "--host", "127.0.0.1", *ports]
    process = subprocess.Popen(command, env=environment)
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=90, trust_env=False) as http:
            wait_until(lambda: http.get("/status").is_success, 20)
            wanted = {"capabilities": {"alwaysMatch": {"moz:firefoxOptions": options}}}
            reply = http.post("/session", json=wanted)
            assert reply.is_success, reply.text
            session = reply.json()["value"]["sessionId"]
            try:
                yield Firefox(http, session)
            finally:
                http.delete(f"/session/{session}")
    finally:
        process.terminate()
        process.wait(20)
