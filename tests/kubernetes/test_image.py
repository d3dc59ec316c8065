"""The image that tests assemble has no program that the Containerfile's would lack."""

from tests.kubernetes.rig import images, programs

IN_EVERY_DEBIAN = {"coreutils", "dash", "util-linux"}


def test_the_containerfile_installs_each_package_that_the_tests_take_programs_from():
    last_stage = (programs.CHECKOUT / "Containerfile").read_text().rpartition("FROM ")[2]
    assert set(images.PROGRAMS) - set(last_stage.split()) == IN_EVERY_DEBIAN
