"""Steps that a user of the page takes."""

import os

import pytest

FOREIGN_HOST = "controller.test"
"""The browser finds it on loopback, and the controller takes it for another machine's name."""


def lacking(what):
    """Skips the test, or in CI fails it."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"there is no {what}")


def visit(page, controller, address):
    """Returns once the view is drawn."""
    page.goto("about:blank")
    page.goto(f"{controller.url}/#/{address}")
    page.locator("main[aria-busy=false]").wait_for()


def link(within, name):
    return within.get_by_role("link", name=name, exact=True)


def tab_to(page, target):
    """Press Tab until the target has the focus."""
    for _ in range(200):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    raise AssertionError(f"Tab never reaches {target}")
