"""The agents' side of REST, with the test in the agent's place."""

import itertools
import json
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import pytest

from ryu_apps.api.client import Client
from ryu_apps.errors import (
    ConflictError,
    NotFoundError,
    RyushiftError,
    SwitchError,
    UnconfirmedError,
)
from tests.support.controller import Controller
from tests.support.manifests import node, pod, text
from tests.support.services import endpoints, service
from tests.support.waiting import eventually

POLL = "/v1/agents/node-1/poll"
_numbers = itertools.count(1)


@pytest.fixture(scope="module")
def controller():
    with Controller() as running:
        running.api.apply(text(node("node-1"), node("node-2")))
        yield running


@pytest.fixture
def api(controller):
    return controller.api


@pytest.fixture
def background():
    with ThreadPoolExecutor() as pool:
        yield pool


class HandAgent:
    def __init__(self, api):
        self.api, self.id, self.done = api, f"agent-{next(_numbers)}", 0

    def poll(self, **fields):
        update = self.api.post(POLL, {"agent": self.id, "done": self.done, **fields})
        self.done = update["number"]
        return update


@pytest.fixture
def agent(api):
    """One that has been given its table, and has yet to acknowledge it."""
    connected = HandAgent(api)
    assert connected.poll()["reset"]
    yield connected
    HandAgent(api).poll(leaving=True)


def new_service():
    number = next(_numbers)
    path = f"shop/s{number}"
    return text(service(path, 80), endpoints(path, [f"198.51.100.{number}"], 80))


def status(api):
    return api.get("/v1/agents")["items"][0]


def test_a_write_waits_for_the_acknowledgement(api, agent, background):
    polled = background.submit(agent.poll)
    with pytest.raises(UnconfirmedError, match="node-1/netfilter"):
        api.apply(new_service(), timeout=0.3)
    assert not polled.result()["reset"]
    assert {name for name, _, _ in polled.result()["put"]} == {"pools", "endpoints"}
    background.submit(agent.poll)
    eventually(lambda: status(api)["revision"] == api.get("/healthz")["revision"])
    agent.poll(leaving=True)


def test_a_revision_that_changes_nothing_for_the_node_is_not_sent(api, agent, background):
    polled = background.submit(agent.poll)
    revision = api.apply(text(pod("shop/elsewhere", "node-2")))["revision"]
    assert status(api)["revision"] == revision
    assert not polled.done()
    agent.poll(leaving=True)


def test_a_refusal_reaches_the_writer_and_names_the_owner(api, agent, background):
    polled = background.submit(agent.poll)
    eventually(lambda: status(api)["revision"])
    written = background.submit(api.apply, new_service())
    polled.result()
    background.submit(agent.poll, error="nft: out of memory")
    with pytest.raises(SwitchError, match=r"Service shop/s\d+: nft: out of memory"):
        written.result()
    assert "out of memory" in status(api)["error"]
    agent.poll(leaving=True)


def test_an_update_that_was_lost_is_given_again(agent):
    agent.done = 0
    assert agent.poll()["reset"]


def test_a_hung_agent_is_dropped_and_starts_afresh(api, agent):
    api.apply(new_service(), timeout=60)
    assert not status(api)["connected"]
    assert agent.poll()["reset"]


def test_an_agent_that_hangs_up_is_dropped(controller, api, agent):
    connection = HTTPConnection("127.0.0.1", controller.api_port)
    body = json.dumps({"agent": agent.id, "done": agent.done})
    connection.request("POST", POLL, body, {"Authorization": f"Bearer {api.token}"})
    eventually(lambda: status(api)["revision"])
    silences = controller.log.count("stopped answering")
    connection.close()
    eventually(lambda: not status(api)["connected"])
    assert controller.log.count("stopped answering") == silences


def test_a_new_agent_takes_over_and_the_old_one_is_told(api, agent):
    assert HandAgent(api).poll()["reset"]
    with pytest.raises(ConflictError, match="another agent has taken over node node-1"):
        agent.poll()


def test_an_unknown_node_is_refused(api):
    with pytest.raises(NotFoundError, match="nowhere"):
        api.post("/v1/agents/nowhere/poll", {"agent": "a"})


def test_polling_needs_the_token(controller):
    with pytest.raises(RyushiftError) as refusal:
        HandAgent(Client(controller.url)).poll()
    assert refusal.value.status == 401


def test_a_long_update_is_whole_and_is_given_again_if_it_was_lost(api):
    addresses = [f"198.19.{number // 250}.{1 + number % 250}" for number in range(1000)]
    api.apply(text(service("shop/large", 80), endpoints("shop/large", addresses, 80)), wait=False)
    agent = HandAgent(api)
    lost = agent.poll()
    words = {word for _, key, _ in lost["put"] for word in key.split()}
    assert words >= set(addresses)
    assert agent.poll(done=0) == lost
    agent.poll(leaving=True)
