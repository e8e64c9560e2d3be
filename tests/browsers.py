"""Opens pages in a real browser, 390 px wide, and says what it found. It needs no driver.

A page of our own holds each one in a frame, examines it, and posts the result back.
"""

import json
import os
import queue
import shutil
import signal
import subprocess
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from support import write

_EXAMINER = """<!doctype html><link rel="icon" href="data:,"><body><script type="module">
const settled = () => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));

async function examined(name) {
  const style = "width:390px;height:500px;border:0";
  const frame = Object.assign(document.createElement("iframe"), {src: name, style});
  await new Promise(done => { frame.onload = done; document.body.replaceChildren(frame); });
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];

  const target = link => page.getElementById(link.hash.slice(1));
  const broken = all("a").filter(link => !target(link)).map(link => link.hash);
  const link = all("a").findLast(link => target(link)?.closest("details:not([open])"));
  let reached = null;
  if (link) {
    link.click();
    await settled();
    const heading = target(link).firstElementChild, box = heading.getBoundingClientRect();
    reached = page.elementFromPoint(box.left + 2, box.top + 2) === heading;
  }

  all("details").forEach(fold => fold.open = true);
  await settled();
  const clipped = all("body *").filter(element => {
    const box = element.getBoundingClientRect(), picture = element.ownerSVGElement?.getBoundingClientRect();
    if (!box.width || element.closest("pattern")) return false;
    if (picture) return box.left < picture.left - 1 || box.right > picture.right + 1 || box.top < picture.top - 1;
    return box.left < 0 || box.right > page.documentElement.clientWidth + 1
      || (element.clientWidth > 0 && element.scrollWidth > element.clientWidth + 1);
  }).map(element => element.outerHTML.slice(0, 120));
  return {title: page.title, text: page.body.textContent, charts: all("figure svg").length, broken, reached, clipped};
}

const found = {};
for (const name of location.search.slice(1).split(",")) found[name] = await examined(name).catch(String);
fetch("/", {method: "POST", body: JSON.stringify(found)});
</script>"""


def installed(browser):
    return shutil.which(f"{browser}-esr") or shutil.which(browser)


def _command(browser):
    """Neither may look up a name, so their own background requests go nowhere."""
    if browser == "firefox":
        profile = write("firefox/user.js", 'user_pref("network.dns.disabled", true);').parent.absolute()
        return [installed(browser), "--headless", "--no-remote", "--profile", profile]
    return [
        installed(browser),
        "--headless",
        *["--no-sandbox"] * (os.geteuid() == 0),
        "--disable-gpu",
        "--no-first-run",
        "--user-data-dir=chromium",
        "--remote-debugging-port=0",  # without it, a headless Chromium may leave as soon as the page has loaded
        "--disable-background-networking",
        "--disable-component-update",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]


def examine(browser, pages):
    """What was found on each page of the working folder, and every other path that the browser asked for."""
    results, requested = queue.Queue(), []

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            requested.append(self.path.partition("?")[0][1:])
            super().do_GET()

        def do_POST(self):
            results.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    write("examiner.html", _EXAMINER)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/examiner.html?{','.join(pages)}"
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([*_command(browser), url], start_new_session=True, **quiet) as process:
            try:
                found = results.get(timeout=180)
            finally:
                os.killpg(process.pid, signal.SIGKILL)
                server.shutdown()
    return found, [path for path in requested if path not in (*pages, "examiner.html", "favicon.ico")]
