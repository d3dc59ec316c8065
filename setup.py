"""Puts `ryushift.pth` at the top of the wheel, which setup.cfg has no way to say."""

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithHook(build_py):
    def run(self):
        super().run()
        self.copy_file("ryushift.pth", self.build_lib)


setup(cmdclass={"build_py": BuildWithHook})
