"""The browser that the page's tests need. Run this file to install Debian's, where apt exists and may."""

import os
import shutil
import subprocess
import sys


def find():
    names = os.environ.get("VERIMOVE_CHROMIUM", "chromium"), "chromium-browser", "google-chrome"
    return next(filter(None, map(shutil.which, names)), None)


if __name__ == "__main__" and not find():
    if shutil.which("apt-get") and os.geteuid() == 0:
        print("Installing Chromium", file=sys.stderr)
        for words in (["update"], ["install", "-y", "--no-install-recommends", "chromium"]):
            subprocess.run(["apt-get", "-qq", *words], capture_output=True, timeout=900, check=False)
    if not find():
        print("There is no Chromium, so the tests in a browser will be skipped and counted.", file=sys.stderr)
