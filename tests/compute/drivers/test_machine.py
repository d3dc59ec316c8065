import os

from ryu_apps.compute.admission.compute_nodes import check_cells
from ryu_apps.compute.drivers import machine
from ryu_apps.compute.resources.compute_nodes import Cell, HugePages
from ryu_apps.compute.resources.cpusets import cpuset
from ryu_apps.compute.resources.servers import CellClaim
from tests.compute.drivers.guests import guest


def two_sockets(system):
    """Nodes 0 and 2 have two cores of two threads each. Node 1 is memory alone."""
    files = {"node/node2/hugepages/hugepages-2048kB/nr_hugepages": 512}
    files["node/node2/hugepages/hugepages-1048576kB/nr_hugepages"] = 0
    for node, cpus in enumerate(["0-1,4-5", "", "2-3,6-7"]):
        files[f"node/node{node}/cpulist"] = cpus
        files[f"node/node{node}/meminfo"] = f"Node {node} MemTotal:  8388608 kB"
    for cpu in range(8):
        files[f"cpu/cpu{cpu}/topology/thread_siblings_list"] = f"{cpu % 4},{cpu % 4 + 4}"
        files[f"cpu/cpu{cpu}/topology/physical_package_id"] = cpu % 4 // 2
    for name, value in files.items():
        (system / name).parent.mkdir(parents=True, exist_ok=True)
        (system / name).write_text(f"{value}\n")
    return system


def test_cells_hold_the_usable_cpus_with_their_siblings_and_pages(tmp_path):
    assert machine.cells(range(7), two_sockets(tmp_path)) == {
        0: Cell("0,1,4,5", 8192, siblings=("0,4", "1,5")),
        2: Cell("2,3,6", 8192, siblings=("2,6",), socket=1, huge_pages=(HugePages(2048, 512),)),
    }


def test_this_machine_offers_the_cpus_that_it_may_use(tmp_path):
    found = machine.this_machine(tmp_path)
    assert check_cells("cells", found.cells) == os.sched_getaffinity(0)
    assert all(cell.memory and cpuset(cell.cpus) for cell in found.cells)


def test_a_claim_on_the_real_topology_stays_but_takes_the_kernels_cell_numbers():
    claimed = guest(cpus=((2,), (3, 6)), cells=(CellClaim(1, (0, 1), 128, page_size=2048),))
    real = machine.folded(claimed, range(8), [0, 2])
    assert (real.cpus, real.cells) == (claimed.cpus, (CellClaim(2, (0, 1), 128, page_size=2048),))


def test_a_declared_topology_is_folded_onto_what_there_is():
    claimed = guest(
        declared=True,
        cpus=((5,), (17,), (20, 21, 22)),
        emulator_cpus=(16,),
        cells=(CellClaim(3, (0, 1, 2), 128, page_size=2048),),
        devices=("0000:3b:00.1",),
    )
    real = machine.folded(claimed, {4, 5}, [0])
    assert (real.cpus, real.emulator_cpus) == (((5,), (5,), (4, 5)), (4,))
    assert (real.cells, real.devices) == ((CellClaim(0, (0, 1, 2), 128),), ())
