"""Starting the tools as users do."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

from helpers import ROOT

import mmpolysnake

BIN = Path(sys.executable).parent


def free_port():
    with socket.socket() as free:
        free.bind(('127.0.0.1', 0))
        return str(free.getsockname()[1])


def start(*words, log=subprocess.PIPE, **environment):
    environment = (
        dict(PORT=free_port(), PYTHON=sys.executable)
        | environment
        | dict(PATH=f'{environment.get("PATH", BIN)}:{os.environ["PATH"]}')
    )
    return subprocess.Popen(
        [*map(str, words)], env=os.environ | environment, stdout=log, stderr=subprocess.STDOUT, text=True
    )


def call(*words, **environment):
    process = start(*words, **environment)
    output = process.communicate(timeout=600)[0]
    assert process.returncode == 0, output[-6000:]
    return output


def mim(*words):
    # mim looks beside the package's metadata, which an editable install keeps elsewhere.
    path = dict(PYTHONPATH=str(ROOT)) if Path(mmpolysnake.__file__).parents[1] == ROOT else {}
    return call(BIN / 'mim', *words, **path)


def scores(work_dir):
    [path] = work_dir.glob('*/*.json')
    return {name: value for name, value in json.loads(path.read_text()).items() if '/' in name}
