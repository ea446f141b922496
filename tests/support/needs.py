"""Things from outside that some tests need. Without them a test skips, except in CI."""

import os
import shutil
from pathlib import Path

import pytest


def program(name, package):
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    return path or pytest.skip(f"needs Debian's {package}")


def folder(path, package):
    return Path(path) if Path(path).exists() else pytest.skip(f"needs Debian's {package}")


def npm(name):
    path = Path(__file__).parents[1] / "apps/node_modules" / name
    return path if path.exists() else pytest.skip("needs Node.js 20, and then `make install`")


def data(name):
    root = os.environ.get("WEBWEFT_TEST_DATA")
    return Path(root, name).resolve() if root else pytest.skip("needs WEBWEFT_TEST_DATA")
