import pytest

from ryu_apps.errors import InvalidError, UnavailableError
from ryu_apps.node.cni.ipam import Ipam


@pytest.fixture
def file(tmp_path):
    return tmp_path / "sandboxes.json"


def give(ipam, container, subnet="10.0.0.0/29", in_use=()):
    return ipam.allocate(container, ("shop", container, ""), subnet, in_use.__contains__).address


def test_a_freed_address_comes_round_last_even_after_a_restart(file):
    ipam = Ipam(file)
    assert [give(ipam, name) for name in "abc"] == ["10.0.0.2", "10.0.0.3", "10.0.0.4"]
    ipam.release("a")
    ipam.release("c")
    ipam = Ipam(file)
    assert [give(ipam, name)[-1] for name in "defg"] == ["5", "6", "2", "4"]
    assert [one.container for one in Ipam(file).listed().sandboxes] == list("bdefg")


def test_a_full_subnet_is_named_and_nothing_changes(file):
    give(ipam := Ipam(file), "a", "10.0.0.0/30")
    before = file.read_bytes()
    with pytest.raises(UnavailableError, match=r"10\.0\.0\.0/30"):
        give(ipam, "b", "10.0.0.0/30")
    assert (file.read_bytes(), ipam.find("b")) == (before, None)


def test_an_address_whose_port_exists_is_passed_over(file):
    assert give(Ipam(file), "a", in_use={"10.0.0.2"}) == "10.0.0.3"


def test_a_new_subnet_is_begun_at_its_start(file):
    give(ipam := Ipam(file), "a")
    assert give(ipam, "b", "10.9.0.0/24") == "10.9.0.2"


def test_serials_grow_across_restarts_whatever_the_clock_does(file, monkeypatch):
    first = Ipam(file)
    serials = [first.listed().serial, first.listed().serial, Ipam(file).listed().serial]
    monkeypatch.setattr("time.time", lambda: 0)
    serials.append(Ipam(file).listed().serial)
    assert serials == sorted(set(serials))


def test_a_damaged_file_is_named_and_kept(file):
    file.write_text('{"sandboxes": [')
    with pytest.raises(InvalidError, match=r"sandboxes\.json is damaged"):
        Ipam(file)
    assert file.read_text() == '{"sandboxes": ['
