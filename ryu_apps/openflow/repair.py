"""Lets Ryu 4.34 import on today's eventlet.

`ryu-manager` fails before it loads any app, so `ryushift.pth` imports this module as Python
starts. It imports nothing itself until a program imports Ryu.
"""

import sys


class _BeforeRyu:
    """An import hook that finds nothing, but sees Ryu coming."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name == "eventlet":
            import warnings

            warnings.filterwarnings("ignore", message=r"\s*Eventlet is deprecated")
        elif name == "ryu.app.wsgi":
            import eventlet.wsgi

            vars(eventlet.wsgi).setdefault("ALREADY_HANDLED", object())


sys.meta_path.insert(0, _BeforeRyu)
