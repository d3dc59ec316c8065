from urllib.parse import quote

import pytest

from tests.compute.clouds import RED, ours
from tests.support.controller import Controller
from tests.support.nova import Nova

KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f me"
VOLUME = {"source_type": "blank", "destination_type": "volume", "volume_size": 1}


@pytest.fixture(scope="module")
def nova():
    with Controller() as controller:
        taken = ours("LogicalPort", "taken", switch="red", ip="10.1.0.5")
        blue = ours("LogicalSwitch", "blue", subnet="10.2.0.0/24")
        controller.api.post("/v1/apply", [RED, blue, taken])
        yield Nova(controller.api)


def names(nova, query):
    return sorted(server["name"] for server in nova.ok("GET", f"servers?{query}")["servers"])


def test_a_create_is_accepted_and_then_fails_for_want_of_a_node(nova):
    reply = nova.create("My Server!", network="red", metadata={"a": "b"})
    web = reply.body["server"]["id"]
    assert reply.status == 202
    assert reply.headers["Location"] == f"{nova.api.url}/compute/v2.1/servers/{web}"
    shown = nova.wait(web, "ERROR")
    assert (shown["name"], shown["metadata"]) == ("My Server!", {"a": "b"})
    assert shown["fault"]["code"] == 500
    assert shown["fault"]["message"].startswith("No valid host was found")
    assert nova.api.get("/v1/servers/my-server")["spec"]["id"] == web
    assert nova.call("DELETE", f"servers/{web}").status == 204
    assert nova.call("GET", f"servers/{web}").body["itemNotFound"]["code"] == 404


def test_microversions(nova):
    web = nova.boot("versions")
    old, new = (nova.call("GET", f"servers/{web}", version=v) for v in ("2.46", "latest"))
    assert old.body["server"]["flavor"] == {"id": "1"}
    assert new.body["server"]["flavor"]["original_name"] == "m1.tiny"
    assert new.headers["OpenStack-API-Version"] == "compute 2.61"
    assert [nova.call("GET", "servers", version=v).status for v in ("2.62", "x")] == [406, 400]


@pytest.mark.parametrize(
    ("fields", "status", "problem"),
    [
        ({"flavor": "9"}, 400, 'Flavor "9" could not be found'),
        ({"image": "tiny-vm"}, 400, 'Image "tiny-vm" could not be found'),
        ({"image": ""}, 400, "give one image"),
        ({"network": "green"}, 400, "green"),
        ({"key_name": "nobody"}, 400, "nobody"),
        ({"group": "none"}, 400, "ServerGroup"),
        ({"networks": None}, 400, '"networks" is required'),
        ({"networks": "auto"}, 409, "Multiple possible networks"),
        ({"networks": [{"uuid": "red", "fixed_ip": "10.1.0.5"}]}, 400, "LogicalPort taken"),
        ({"networks": [{"port": "taken"}]}, 400, "does not support booting onto an existing"),
        ({"security_groups": [{"name": "x"}]}, 400, 'does not support the field "security_groups"'),
        ({"user_data": "*"}, 400, "not base64"),
        ({"max_count": 101}, 403, "at most 100"),
        ({"min_count": 3, "max_count": 2}, 400, "min_count"),
        ({"availability_zone": "nova:node-9"}, 400, "node-9"),
        ({"metadata": {"a": "\n"}}, 400, "printable"),
        ({"block_device_mapping_v2": [VOLUME | {"boot_index": 0}]}, 400, "not bootable"),
        ({"block_device_mapping_v2": [VOLUME, {"source_type": "snapshot"}]}, 400, "snapshots"),
    ],
)
def test_a_bad_create_changes_nothing(nova, fields, status, problem):
    reply = nova.create("bad", **fields)
    assert (reply.status, problem in reply.message) == (status, True), reply.body
    assert names(nova, "name=bad") == []
    assert nova.ok("GET", "/volume/v3/volumes?name=bad-data")["volumes"] == []


def test_names_repeat_and_are_found_by_pattern(nova):
    nova.boot("list", max_count=3), nova.boot("list-1"), nova.boot("list(")
    assert names(nova, "name=" + quote("^list-[12]$")) == ["list-1", "list-1", "list-2"]
    assert names(nova, "name=list(") == ["list("]
    first = nova.ok("GET", "servers?name=list&limit=2")["servers"]
    assert len(names(nova, f"name=list&marker={first[-1]['id']}")) == 3


def test_no_pattern_holds_the_controller(nova):
    nova.boot("a" * 254 + "!")
    assert names(nova, "name=" + quote("^(a+)+$")) == []
    for pattern in ("(", "(a{1000}){1000}", "[a-z]{1000}" * 9):
        assert nova.call("GET", f"servers?name={quote(pattern)}").status == 400


def test_flavors(nova):
    body = {"flavor": {"name": "big", "id": "7", "ram": "1024", "vcpus": 3, "disk": 0}}
    assert [nova.call("POST", "flavors", body).status for _ in range(2)] == [200, 409]
    nova.ok("POST", "flavors/7/os-extra_specs", {"extra_specs": {"hw:numa_nodes": 2}})
    assert nova.ok("GET", "flavors/7")["flavor"]["extra_specs"] == {"hw:numa_nodes": "2"}
    assert "do not split evenly" in nova.create("odd", flavor="7").body["badRequest"]["message"]
    nova.ok("DELETE", "flavors/7/os-extra_specs/hw:numa_nodes")
    web = nova.boot("even", flavor="7")
    assert [nova.call("DELETE", f"flavors/{n}").status for n in (7, 7, 1)] == [202, 404, 403]
    assert nova.show(web)["flavor"]["vcpus"] == 3


@pytest.mark.parametrize(("version", "codes"), [("2.1", [200, 409, 202]), ("2.2", [201, 409, 204])])
def test_key_pairs(nova, version, codes):
    body = {"keypair": {"name": "me@home", "public_key": KEY}}
    made, again = (nova.call("POST", "os-keypairs", body, version=version) for _ in range(2))
    assert made.body["keypair"]["fingerprint"] == "0f:a2:0a:d7:38:3e:65:45:08:6b:63:84:1c:ff:dc:ba"
    assert nova.ok("GET", "os-keypairs", version=version)["keypairs"] == [made.body]
    gone = nova.call("DELETE", "os-keypairs/me@home", version=version)
    assert [made.status, again.status, gone.status] == codes


def test_a_group_lists_its_members_and_may_go_before_them(nova):
    body = {"server_group": {"name": "Pair", "policies": ["soft-affinity"]}}
    assert nova.call("POST", "os-server-groups", body, version="2.14").status == 400
    group = nova.ok("POST", "os-server-groups", body)["server_group"]["id"]
    web = nova.boot("member", group=group)
    assert nova.ok("GET", f"os-server-groups/{group}")["server_group"]["members"] == [web]
    assert nova.call("DELETE", f"os-server-groups/{group}").status == 204
    assert nova.show(web)["name"] == "member"


def test_what_we_do_not_support_is_refused_in_words(nova):
    web = nova.boot("plain")
    for method, path, body, status in [
        ("POST", f"servers/{web}/action", {"reboot": {"type": "HARD"}}, 400),
        ("DELETE", f"servers/{web}/os-volume_attachments/x", None, 400),
        ("GET", "os-aggregates", None, 404),
        ("GET", "/network/v2.0/floatingips", None, 404),
    ]:
        reply = nova.call(method, path, body)
        assert (reply.status, reply.message[:25]) == (status, "ryushift does not support")
    assert nova.call("PUT", f"servers/{web}", {}).body["badMethod"]["code"] == 405
    assert nova.call("POST", f"servers/{web}/action", []).status == 400


@pytest.mark.parametrize(
    ("method", "path", "headers", "status"),
    [
        ("GET", "servers", {}, 200),
        ("DELETE", "servers/x", {}, 401),
        ("DELETE", "servers/x", {"X-Auth-Token": "notused"}, 401),
        ("GET", "servers", {"Host": "example.com"}, 403),
        ("GET", "servers", {"Origin": "http://example.com"}, 403),
        ("GET", "/compute/v2.1/", {"Host": "example.com"}, 200),
    ],
)
def test_the_same_token_rules(nova, method, path, headers, status):
    assert nova.call(method, path, headers={"X-Auth-Token": None} | headers).status == status


@pytest.mark.parametrize(
    ("header", "served"),
    [
        ("volume 3.0, compute 2.47", "2.47"),
        ("compute 2.47,volume 3.0", "2.47"),
        ("image 2.9 ,, Compute\t2.20 , compute 2.30", "2.30"),
        ("volume 3.0, compute latest", "2.61"),
        ("volume 3.0, image 2.9", "2.5"),
    ],
)
def test_the_version_header_may_name_several_services(nova, header, served):
    headers = {"OpenStack-API-Version": header, "X-OpenStack-Nova-API-Version": "2.5"}
    reply = nova.call("GET", "flavors", headers=headers)
    assert (reply.status, reply.headers["OpenStack-API-Version"]) == (200, f"compute {served}")


@pytest.fixture(scope="module")
def two_of_each(nova):
    for name in ("paged-a", "paged-b"):
        nova.boot(name)
        nova.api.post("/v1/apply", [ours("Image", name, driver="namespace")])
        nova.ok("POST", "flavors", {"flavor": {"name": name, "ram": 64, "vcpus": 1, "disk": 1}})
        nova.ok("POST", "os-keypairs", {"keypair": {"name": name, "public_key": KEY}})
        nova.ok("POST", "/volume/v3/volumes", {"volume": {"name": name, "size": 1}})


@pytest.mark.usefixtures("two_of_each")
@pytest.mark.parametrize(
    ("path", "kind"),
    [
        ("servers?name=%5Epaged-.%2B&", "servers"),
        ("servers/detail?name=paged&", "servers"),
        ("flavors?", "flavors"),
        ("flavors/detail?", "flavors"),
        ("os-keypairs?", "keypairs"),
        ("/volume/v3/volumes/detail?", "volumes"),
        ("/network/v2.0/networks?", "networks"),
        ("/image/v2/images?", "images"),
    ],
)
def test_links_lead_through_a_list_that_is_cut_at_its_limit(nova, path, kind):
    def ids(page):
        return [one.get("id") or one["keypair"]["name"] for one in page[kind]]

    whole, seen, following = nova.ok("GET", path), [], f"{path}limit=1"
    assert list(whole) == [kind]
    while following:
        page = nova.ok("GET", following)
        seen += ids(page)
        links = {one["rel"]: one["href"] for one in page.get(f"{kind}_links", ())}
        following = links.get("next", "").removeprefix(nova.api.url)
        if "next" in page:
            following = f"/image{page['next']}"
    assert len(seen) > 1
    assert seen == ids(whole)
