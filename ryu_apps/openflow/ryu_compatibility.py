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
            # Eventlet imports all of dnspython, whose DNSSEC part warns if cryptography is there.
            warnings.filterwarnings("ignore", message="DSA is deprecated")
            if "ryu_apps.controller" in sys.orig_argv:
                from ryu_apps.memory import tune_collector

                tune_collector()  # before the imports, which it makes quicker
        elif name == "ryu.cmd.manager" and "--enable-debugger" not in sys.argv:
            import eventlet

            # Ryu does this too late for the locks made by then, and eventlet complains of them.
            eventlet.monkey_patch()
        elif name == "ryu.app.wsgi":
            import eventlet.wsgi

            vars(eventlet.wsgi).setdefault("ALREADY_HANDLED", object())


sys.meta_path.insert(0, _BeforeRyu)
