"""Waiting, in a green thread, for something to become true."""

from __future__ import annotations

from collections.abc import Callable

from eventlet import Timeout, sleep, spawn_n
from eventlet.event import Event
from eventlet.semaphore import Semaphore

from ryu_apps.supervisor import supervise

_turn = Semaphore()


def spawn(name: str, work: Callable[[], object], subject: object = "") -> None:
    """Run a long task in a green thread, under the supervisor."""
    spawn_n(supervise, name, work, subject)


def give_way() -> None:
    """A pause in long work. However many pause at once, sockets are served between any two."""
    with _turn:
        sleep()


class Signal:
    """Wakes every waiter, so that each can look again."""

    def __init__(self) -> None:
        self._event: Event | None = None
        """None while nobody waits."""

    def notify(self) -> None:
        event, self._event = self._event, None
        if event:
            event.send()

    def wait(self) -> None:
        self.wait_once(None)

    def wait_once(self, timeout: float | None) -> None:
        self._event = self._event or Event()
        self._event.wait(timeout)

    def wait_for(self, condition: Callable[[], object], timeout: float | None = None) -> bool:
        """Returns whether the condition came true in time."""
        if condition():
            return True
        with Timeout(timeout, False):
            while not condition():
                self.wait()
        return bool(condition())
