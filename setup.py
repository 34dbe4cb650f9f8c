"""Build steps beyond pyproject.toml: put the configs and tools inside the package, where mim looks for them."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithMimFiles(build_py):
    def run(self) -> None:
        # An earlier build's files would otherwise outlive their sources.
        package = Path(self.build_lib, 'mmpolysnake')
        shutil.rmtree(package, ignore_errors=True)
        super().run()
        for folder in ('configs', 'tools'):
            shutil.copytree(folder, package / '.mim' / folder, ignore=shutil.ignore_patterns('__pycache__'))
        shutil.copy('model-index.yml', package / '.mim')


setup(cmdclass={'build_py': BuildWithMimFiles})
