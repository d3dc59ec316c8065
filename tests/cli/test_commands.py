import json
import re
import subprocess

import pytest
import yaml

from ryu_apps.analysis.sandbox.switch import Sandbox
from tests.api.calls import TENANTS, TENANTS_KINDS, pod, revision


def rows(done):
    heading, *lines = (line.split() for line in done.stdout.splitlines())
    return [dict(zip(heading, line, strict=True)) for line in lines]


def saved(folder, name, manifest):
    (path := folder / name).write_text(json.dumps(manifest))
    return path


@pytest.mark.parametrize(
    ("arguments", "path"),
    [
        ("vnids", "/v1/vnids"),
        ("vnids show 0xa", "/v1/vnids/10"),
        ("get pods", "/v1/pods"),
        ("get po red/web", "/v1/pods/red/web"),
        ("get Pod web -n red", "/v1/pods/red/web"),
        ("get switches", "/v1/switches"),
        ("get mac-bindings", "/v1/mac-bindings"),
        ("flows node-1", "/v1/nodes/node-1/flows"),
    ],
)
def test_json_is_what_rest_returns(ryushift, controller, arguments, path):
    assert json.loads(ryushift(*arguments.split(), "-o", "json").stdout) == controller.api.get(path)


@pytest.mark.parametrize(
    ("arguments", "cells"),
    [
        ("vnids --pod blue/db", {"VNID": "26", "HEX": "0x1a", "PODS": "1", "NAMESPACES": "blue"}),
        ("vnids show 10", {"NAME": "vm", "MAC": "-", "PORT": "red-vm"}),
        ("get clusternetworks", {"PODS": "10.128.0.0/14", "MODE": "multitenant"}),
        ("get pods -n blue", {"NAME": "db", "NODE": "node-2"}),
        ("get pod red/web", {"PORT": "red-web", "LABELS": "app=web"}),
        ("get svc red/web", {"CLUSTER-IP": "172.30.0.10", "PORTS": "80:30080/TCP"}),
        ("get endpoints", {"ENDPOINTS": "203.0.113.7:8443"}),
        ("get netpol", {"PODS": "app:In(db|cache)", "INGRESS": "deny", "ENFORCED": "no"}),
        ("get egressnetworkpolicies", {"RULES": "Deny:198.51.100.0/24"}),
        ("get nodes", {"NAME": "node-1", "SUBNET": "10.128.0.0/23"}),
        ("get netnamespace red", {"VNID": "10"}),
        ("get hostsubnets node-1", {"SUBNET": "10.128.0.0/23"}),
        ("get switches node-2", {"NODE": "node-2", "CONNECTED": "no"}),
    ],
)
def test_tables(ryushift, arguments, cells):
    assert rows(ryushift(*arguments.split()))[0].items() >= cells.items()


@pytest.mark.parametrize("kind", TENANTS_KINDS)
def test_every_kind_has_a_table_and_yaml_that_applies_back(ryushift, tmp_path, kind):
    table, text = rows(ryushift("get", kind)), ryushift("get", kind, "-o", "yaml").stdout
    assert len(table) == len(yaml.safe_load(text)["items"]) > 0
    (tmp_path / "back.yaml").write_text(text)
    assert ryushift("apply", "-f", tmp_path, "--dry-run").stdout == "Nothing to change.\n"


def test_an_empty_list_is_no_failure(ryushift):
    done = ryushift("get", "pods", "-n", "nobody")
    assert (done.stdout, done.stderr) == ("", "No pods in the namespace nobody.\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("get podz", "pods"),
        ("get pod red/nobody", "Pod red/nobody does not exist"),
        ("get pod red/web -n blue", 'not in the namespace "blue"'),
        ("get node node-1/flows", "NAME alone"),
        ("get vnids", "ryushift vnids"),
        ("delete pod red/", "NAMESPACE/NAME"),
        ("delete node node-2", "blue/db"),
        ("vnids join nobody --to red", "nobody"),
        ("vnids -o json isolate red", "after 'isolate'"),
        ("apply -f absent.yaml", "absent.yaml"),
        ("check absent.yaml", "absent.yaml"),
        ("check", "FILE"),
        ("apply -f /dev/null", "empty"),
        ("get swiches", 'did you mean "switches"?'),
        ("flows node1", 'did you mean "node-1"?'),
        (f"flows node-9 -f {TENANTS}", "node-9"),
    ],
)
def test_bad_input_gives_status_2_and_its_cause(ryushift, arguments, message):
    done = ryushift(*arguments.split(), status=2)
    assert message in done.stderr
    assert done.stdout == ""


def test_a_users_text_is_neither_markup_nor_a_terminal_code(ryushift):
    stderr = ryushift("get", "pod", "red/[bold]\x1b]0;x\a", status=2).stderr
    assert r"red/[bold]\x1b]0;x\x07 does not exist" in stderr


def test_apply_and_delete_say_what_they_did(ryushift, controller, tmp_path):
    files = [f"-f{saved(tmp_path, f'{name}.json', pod(f'red/{name}'))}" for name in "ab"]
    before, created = revision(controller), "created Pod red/a\ncreated Pod red/b\n"
    assert (
        ryushift("apply", *files, "--dry-run").stdout == created + "Dry run: nothing was changed.\n"
    )

    done = ryushift("apply", *files)
    assert done.stdout == created + f"Committed as revision {before + 1}.\n"
    assert "1 switch to connect: node-2/br0" in done.stderr

    assert ryushift("delete", "pod", "red/a").stdout.startswith("deleted Pod red/a\n")
    assert "deleted Pod red/b\n" in ryushift("apply", "-f", TENANTS, "--prune").stdout


def test_a_large_change_is_counted_not_listed(ryushift, tmp_path):
    many = {"apiVersion": "v1", "kind": "List", "items": [pod(f"red/p{n}") for n in range(50)]}
    done = ryushift("apply", "-f", saved(tmp_path, "many.json", many), "--dry-run")
    assert done.stdout.startswith("created Pod: 50\n")


def test_a_write_without_the_token_fails(ryushift, monkeypatch, tmp_path):
    monkeypatch.setenv("RYUSHIFT_HOME", str(tmp_path))
    assert "RYUSHIFT_TOKEN" in ryushift("vnids", "make-global", "red", status=1).stderr
    assert rows(ryushift("vnids", "-n", "red"))[0]["VNID"] == "10"


def test_the_three_verbs(ryushift, controller):
    def vnid():
        return rows(ryushift("vnids", "-n", "green"))[0]["VNID"]

    controller.api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "green"}})
    assert "green now has VNID 10" in ryushift("vnids", "join", "green", "--to", "red").stdout
    assert vnid() == "10"
    ryushift("vnids", "make-global", "green")
    assert vnid() == "0"
    ryushift("vnids", "isolate", "green")
    assert vnid() not in ("0", "10", "26")
    ryushift("delete", "namespace", "green")


def test_check_counts_what_is_there_and_says_what_is_not_enforced(ryushift):
    text = ryushift("check", TENANTS).stdout
    assert re.search("notice: .*not enforced", text)
    assert re.search("Valid, in multitenant mode: .*3 Pods", text)
    assert json.loads(ryushift("check", TENANTS, "-o", "json").stdout)["resources"]["Pod"] == 3


def test_flows_from_files_are_the_controllers(ryushift):
    assert ryushift("flows", "node-1", "-f", TENANTS).stdout == ryushift("flows", "node-1").stdout


@pytest.mark.parametrize("options", [[], ["--comments"]])
def test_ovs_ofctl_accepts_the_flows(ryushift, options):
    text = ryushift("flows", "node-1", "-f", TENANTS, *options).stdout
    with Sandbox() as ovs:
        ovs.add_bridge("br0")

        def ofctl(*arguments, text=None):
            command = ["ovs-ofctl", "-O", "OpenFlow13", *arguments]
            return subprocess.check_output(command, input=text, env=ovs.environment, text=True)

        ofctl("add-flows", "br0", "-", text=text)
        assert ofctl("dump-flows", "br0").count("cookie=") == text.count("cookie=") > 30
