"""`ryushift trace` and `ryushift reach`: on files, against a controller, and in a lab."""

import csv
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from ryu_apps.errors import InvalidError, NotFoundError
from tests.analysis.trace.clusters import allow, deployment, external_host
from tests.support.controller import Controller
from tests.support.manifests import pod, policy, text

WORKLOADS = (
    deployment("shop/web", 2),
    deployment("shop/db"),
    external_host("partner", "203.0.113.5"),
)
WEB_TO_DB = policy("shop/db", {"app": "db"}, ingress=[allow("web", 5432)])
ELSEWHERE = policy("shop/db", {"app": "db"}, ingress=[allow("web", 5433)])


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    def file(*documents):
        path = tmp_path_factory.mktemp("manifests") / "cluster.json"
        path.write_text(text(*documents))
        return path

    return file


@pytest.fixture(scope="module")
def shop(write):
    return write(*WORKLOADS, WEB_TO_DB)


@pytest.fixture(scope="module")
def controller(shop):
    with Controller(shop) as controller:
        yield controller


def words(output):
    return [" ".join(line.split()) for line in output.splitlines()]


def test_a_trace_is_one_line_for_each_table_and_a_drop_is_no_failure(ryushift, shop):
    lines = words(ryushift("trace", "-f", shop, "shop/web-0", "shop/db-0", "--port", 22).stdout)
    assert lines[0] == "shop/web-0 -> shop/db-0, tcp 22"
    assert "20 pod source the source is Pod shop/web-0, with VNID 10 (shop)" in lines
    assert lines[-1].startswith("dropped on node-")
    assert "NetworkPolicy shop/db" in lines[-1]
    assert "actions=drop" in ryushift("trace", "-f", shop, "shop/web", "shop/db", "--flows").stdout


def test_an_unknown_endpoint_is_bad_input(ryushift, shop):
    failed = ryushift("trace", "-f", shop, "shop/wbe-0", "shop/db-0", status=2)
    assert 'did you mean "shop/web-0"' in failed.stderr


def test_the_matrix_is_by_workload(ryushift, shop):
    assert words(ryushift("reach", "-f", shop, "--protocol", "tcp").stdout)[:8] == [
        "from \\ to shop/db shop/web (any pod) (dns) (api-server) (nodes) partner (outside)",
        "shop/db tcp all tcp all 53 443,6443 tcp all tcp all tcp all",
        "shop/web 5432 tcp all tcp all 53 443,6443 tcp all tcp all tcp all",
        "(any pod) . tcp all tcp all 53 443,6443 tcp all tcp all tcp all",
        "(nodes) . tcp all tcp all 53",
        "(internet) . .",
        "partner . tcp all tcp all 53",
        "(outside) . tcp all tcp all 53",
    ]


def test_a_large_matrix_fits_the_terminal_and_explains_its_letters(ryushift, write):
    apps = [f"app{number}" for number in range(60)]
    chain = (
        policy(f"big/{app}", {"app": app}, ingress=[allow(apps[number - 1], 8000 + number)])
        for number, app in enumerate(apps)
    )
    big = write(*(deployment(f"big/{app}") for app in apps), *chain)
    lines = ryushift("reach", "-f", big).stdout.splitlines()
    assert max(map(len, lines)) <= 120
    assert len([line for line in lines if line.startswith("from")]) == 2
    assert "A tcp 8001" in words("\n".join(lines))


def test_json_csv_list_and_mermaid_say_the_same(ryushift, shop):
    def output(form):
        return ryushift("reach", "-f", shop, "--to", "shop/db", "-o", form).stdout

    item = {"to": "shop/db-0", "protocol": "tcp", "port": 5432, "endPort": 5432, "allowed": True}
    items = [{"from": f"shop/web-{number}", **item} for number in (0, 1)]
    assert json.loads(output("json"))["items"] == items
    as_text = [{name: str(value).lower() for name, value in one.items()} for one in items]
    assert list(csv.DictReader(output("csv").splitlines())) == as_text
    assert words(output("list")) == ["shop/web -> shop/db tcp 5432"]
    assert {"flowchart LR", 'n0["db"]', 'n1["web"]', 'n1 -->|"tcp 5432"| n0'} <= {
        *words(output("mermaid"))
    }


def test_against_prints_only_what_opens_and_closes(ryushift, shop, write):
    def change(*documents, more=()):
        return words(ryushift("reach", "-f", shop, "--against", write(*documents), *more).stdout)

    moved = ["+ opens shop/web -> shop/db tcp 5433", "- closes shop/web -> shop/db tcp 5432"]
    assert change(ELSEWHERE) == moved
    assert change(ELSEWHERE, more=["-p", 5432]) == moved[1:]
    for harmless in (WORKLOADS, [deployment("shop/web", 5)]):
        assert change(*harmless) == ["no connection opens or closes"]
    assert "+ opens partner -> shop/db all" in change(*WORKLOADS, more=["--replace"])


def test_against_names_the_outside_range_that_changes_and_none_of_the_clusters(
    ryushift, shop, write
):
    block = {"cidr": "0.0.0.0/0", "except": ["10.128.0.0/14", "198.51.100.0/24"]}
    peers = [{"ipBlock": block}, {"podSelector": {}}]
    change = write(policy("shop/web", {"app": "web"}, ingress=[{"from": peers}]))
    output = ryushift("reach", "-f", shop, "--against", change, "--pod-cidr=10.128.0.0/14").stdout
    assert words(output) == [
        "- closes (any pod) -> shop/web all",
        "- closes 198.51.100.0/24 -> shop/web all",
    ]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("pods.json", ["-ojson"]),
        ("workloads.json", ["-ojson", "--by=workload"]),
        ("pods.csv", ["-ocsv"]),
        ("port.json", ["-ojson", "--port=5432"]),
    ],
)
def test_expect_fails_only_when_the_result_differs(ryushift, shop, write, tmp_path, name, options):
    (saved := tmp_path / name).write_text(ryushift("reach", "-f", shop, *options).stdout)
    check = "reach", "--expect", saved, *options[1:]
    ryushift(*check, "-f", shop)
    failed = ryushift(*check, "-f", write(*WORKLOADS, ELSEWHERE), status=1)
    assert any(line.startswith("- closes shop/web") for line in words(failed.stdout))
    assert f"differs from {saved}" in failed.stderr


@pytest.mark.parametrize("content", ["", "{}", '{"items": [{"from": "a"}]}', "items: []"])
def test_a_file_that_is_no_saved_result_is_bad_input(ryushift, shop, tmp_path, content):
    (saved := tmp_path / "saved.json").write_text(content)
    assert "is not what" in ryushift("reach", "-f", shop, "--expect", saved, status=2).stderr


@pytest.mark.parametrize(
    "options", [["--replace"], ["--against=x", "--live"], ["--protocol=icmp", "--port=1"], ["-p0"]]
)
def test_options_that_make_no_sense_are_bad_usage(ryushift, shop, options):
    ryushift("reach", "-f", shop, *options, status=2)


def test_a_controller_answers_as_the_files_do(ryushift, controller, shop, write):
    for command in (["reach"], ["reach", "-ojson"], ["reach", "--against", write(ELSEWHERE)]):
        assert (
            ryushift(*command, env=controller.env).stdout == ryushift(*command, "-f", shop).stdout
        )
    assert controller.api.get("/v1/reach") == json.loads(ryushift("reach", "-ojson").stdout)
    offline = json.loads(ryushift("trace", "shop/web", "shop/db", "-ojson", "-f", shop).stdout)
    served = controller.api.get("/v1/trace", from_="shop/web", to="shop/db")
    assert "is not connected, so its ports are assumed" in served["notices"][0]
    assert served | {"notices": []} == offline


def test_rest_refuses_a_bad_question(controller):
    with pytest.raises(NotFoundError, match="did you mean"):
        controller.api.get("/v1/trace", from_="shop/wbe", to="shop/db")
    with pytest.raises(InvalidError, match='"to" is required'):
        controller.api.get("/v1/trace", from_="shop/web")
    with pytest.raises(InvalidError, match="between 1 and 65535"):
        controller.api.get("/v1/reach", port=70000)


def test_callers_side_by_side_each_see_their_own_change_at_once():
    def close_a_namespace(name):
        def verdict():
            return api.get("/v1/trace", from_=f"{name}/a", to=f"{name}/b")["verdict"]

        api.apply(text(pod(f"{name}/a"), pod(f"{name}/b", "node-2")))
        before = verdict()
        api.apply(text(policy(f"{name}/closed")))
        return before, verdict(), api.get("/v1/reach", from_=name, to=name)["items"]

    with Controller() as controller, ThreadPoolExecutor(6) as pool:
        api = controller.api
        results = list(pool.map(close_a_namespace, [f"team-{number}" for number in range(6)]))
    assert results == [("delivered", "dropped", [])] * 6


def test_in_a_lab_traces_use_its_ports_and_live_notices_a_broken_network(ryushift, start_lab, shop):
    lab = start_lab(shop)
    result = lab.api.get("/v1/trace", from_="shop/web-0", to="shop/db-0", port=5432)
    assert (result["verdict"], result["notices"]) == ("delivered", [])
    assert "real connections were tried" in ryushift("reach", "--live", env=lab.env).stderr
    lab.run("shop/db-0", "ip", "link", "set", "eth0", "down", check=True)
    failed = ryushift("reach", "--live", "--to", "shop/db", "--port", 5432, status=1)
    assert "- closes shop/web -> shop/db tcp 5432" in words(failed.stderr)
