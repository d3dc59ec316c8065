"""The agent that keeps a node's servers as the controller orders."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import msgspec
from msgspec.structs import replace

from ryu_apps.compute.drivers.instance import SERVERS, VOLUMES, Instance, file_name
from ryu_apps.compute.drivers.machine import built_images, this_machine
from ryu_apps.compute.drivers.ports import Switch
from ryu_apps.compute.protocol import (
    JOIN_PATH,
    ORDERS_PATH,
    REPORT_PATH,
    Guest,
    Orders,
    Report,
    Session,
)
from ryu_apps.errors import RyushiftError
from ryu_apps.supervisor import record_failure, start_thread

log = logging.getLogger(__name__)

_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 0.05, 1.0
_ROUND_SECONDS = 0.5
"""How often it looks for guests that have exited, and tries again what failed."""
_AT_ONCE = 16


class Api(Protocol):
    def post(self, path: str, body: Any) -> Any: ...

    def stream(self, path: str, **query: Any) -> Generator[Any, None, None]: ...


class Resident(NamedTuple):
    id: str
    name: str
    pid: int | None
    """A process in its namespaces. A virtual machine has none."""
    addresses: tuple[str, ...]


class _Task(NamedTuple):
    subject: str
    """The id of a guest or a volume."""
    goal: object
    """The task is done once for each."""
    work: Callable[[], None]


class ServerAgent:
    """Acts on the network namespace of the thread that calls `run`. Its files go in `folder`."""

    def __init__(
        self, api: Api, node: str, folder: Path, switch: Switch, *, runs_commands: bool = True
    ) -> None:
        self.synced = threading.Event()
        """Set once the node has joined, and can be given servers."""
        self._api, self._node, self._folder, self._switch = api, node, folder.absolute(), switch
        self._instances: dict[str, Instance] = {}
        self._orders: tuple[str, Orders] | None = None
        self._images: tuple[str, ...] = ()
        self._busy: set[str] = set()
        self._done: dict[str, object] = {}
        self._complaint = ""
        self._news, self._stopped = threading.Event(), threading.Event()
        self._runs_commands = runs_commands
        self._listening = False
        self._running = threading.Lock()

    @property
    def guests(self) -> list[Resident]:
        """Those that run. Any thread may ask."""
        return [
            Resident(
                one.guest.id,
                one.guest.name,
                one.driver.pid,
                tuple(card.address.partition("/")[0] for card in one.guest.interfaces),
            )
            for one in self._instances.copy().values()
            if one.state == "running"
        ]

    def run(self) -> None:
        """Follow the controller, through its restarts, until stopped. Guests run on afterwards."""
        with self._running, ThreadPoolExecutor(_AT_ONCE) as workers:
            self._recover()
            if not self._listening:
                self._listening = True
                start_thread("server orders", self._listen, self._node)
            next_round = 0.0
            while not self._stopped.is_set():
                self._news.clear()
                if time.monotonic() >= next_round:
                    self._make_rounds()
                    next_round = time.monotonic() + _ROUND_SECONDS
                self._assign(workers)
                self._news.wait(next_round - time.monotonic())

    def stop(self) -> None:
        """May be called from any thread."""
        self._stopped.set()
        self._news.set()

    def clear(self) -> None:
        """After `stop`, and in the node's network namespace: destroy every guest."""
        with self._running:
            self._recover()
            for identifier in list(self._instances):
                self._attempt(partial(self._destroy, identifier, awaited=False))

    def _recover(self) -> None:
        for name in (SERVERS, VOLUMES):
            (self._folder / name).mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in (self._folder / SERVERS).iterdir():
            if folder.name not in self._instances and (
                instance := Instance.recover(folder, self._switch)
            ):
                self._instances[folder.name] = instance

    def _join(self) -> str:
        machine = this_machine(self._folder)
        reply = self._api.post(JOIN_PATH.format(node=self._node), msgspec.to_builtins(machine))
        self._images = machine.images
        return msgspec.convert(reply, Session).session

    def _listen(self) -> None:
        pause = _FIRST_RETRY_SECONDS
        while not self._stopped.is_set():
            try:
                session = self._join()
                lines = self._api.stream(ORDERS_PATH.format(node=self._node), session=session)
                with closing(lines):
                    for line in lines:
                        if self._stopped.is_set():
                            return
                        self._orders = session, msgspec.convert(line, Orders)
                        self._news.set()
                        self.synced.set()
                        pause = _FIRST_RETRY_SECONDS
            except (RyushiftError, OSError, msgspec.ValidationError) as error:
                if pause > _FIRST_RETRY_SECONDS:  # the end of one session is no fault
                    self._complain(error)
            self._stopped.wait(pause)
            pause = min(pause * 2, _LAST_RETRY_SECONDS)

    def _make_rounds(self) -> None:
        for instance in self._instances.copy().values():
            instance.trim_console()
            if instance.guest.id not in self._busy and instance.has_exited:
                self._done.pop(instance.guest.id, None)
        if self.synced.is_set() and self._images != built_images():
            self._attempt(self._join)  # which ends the present session, so `_listen` opens another

    def _assign(self, workers: ThreadPoolExecutor) -> None:
        if not self._orders:
            return
        subjects = set()
        for task in self._tasks(*self._orders):
            subjects.add(task.subject)
            if task.subject not in self._busy and self._done.get(task.subject) != task.goal:
                self._busy.add(task.subject)
                workers.submit(self._perform, task)
        for subject in self._done.copy().keys() - subjects:
            del self._done[subject]

    def _tasks(self, session: str, orders: Orders) -> Iterator[_Task]:
        """A new session is a new goal, so that a new controller hears everything again."""
        wanted = {guest.id: guest for guest in orders.guests}
        unwanted = (self._instances.copy().keys() - wanted.keys()).union(orders.destroy)
        for identifier in unwanted:
            awaited = identifier in orders.destroy
            work = partial(self._destroy, identifier, awaited=awaited)
            yield _Task(identifier, (session, awaited), work)
        # Their CPUs and volumes may be meant for others.
        leaving = not self._busy.isdisjoint(unwanted)
        for identifier, guest in wanted.items():
            if identifier not in unwanted and (identifier in self._instances or not leaving):
                yield _Task(identifier, (session, guest), partial(self._follow, guest))
        for volume in () if leaving else orders.discard:
            yield _Task(volume, session, partial(self._discard, volume))

    def _perform(self, task: _Task) -> None:
        if self._stopped.is_set() or self._attempt(task.work):
            self._done[task.subject] = task.goal
        else:
            self._stopped.wait(_ROUND_SECONDS)
        self._busy.discard(task.subject)
        self._news.set()

    def _attempt(self, work: Callable[[], object]) -> bool:
        try:
            work()
        except (RyushiftError, OSError) as error:
            self._complain(error)
        except Exception as error:
            record_failure("servers of", error, self._node)
        else:
            return True
        return False

    def _follow(self, guest: Guest) -> None:
        if not self._runs_commands:
            guest = replace(guest, image=replace(guest.image, command=""))
        if guest.id not in self._instances:
            self._instances[guest.id] = Instance(guest, self._folder, self._switch)
        instance = self._instances[guest.id]
        self._report(instance.follow(guest))
        if guest.console:
            self._report(Report(guest.id, "console", instance.console(), console=guest.console))

    def _destroy(self, identifier: str, *, awaited: bool) -> None:
        if instance := self._instances.get(identifier):
            instance.destroy()
            del self._instances[identifier]
        if awaited:
            self._report(Report(identifier, "gone"))

    def _discard(self, volume: str) -> None:
        (self._folder / VOLUMES / file_name(volume)).unlink(missing_ok=True)
        self._report(Report(volume, "discarded"))

    def _report(self, report: Report) -> None:
        self._api.post(REPORT_PATH.format(node=self._node), msgspec.to_builtins(report))

    def _complain(self, error: Exception) -> None:
        if str(error) != self._complaint and not self._stopped.is_set():
            log.warning("servers of %s: %s", self._node, error)
        self._complaint = str(error)
