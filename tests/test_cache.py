"""The cache of machine code never changes or stops a result.

Most tests build a small package around this one's ``_jit.py``, and run it in fresh processes.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import skhmm
from skhmm._cache import KernelCache
from skhmm.inference.sweep import log_sweep

FILES = {
    "__init__.py": "",
    "_typing.py": "Array = object",
    "plain.py": "NAME = 'first'",
    "constants.py": "OFFSET = 1",
    "callee.py": """
from ._jit import subroutine
from .constants import OFFSET

@subroutine
def real(x):  # also an attribute's name, which must not pass for endless recursion
    return x + OFFSET.real
""",
    "caller.py": """
from ._jit import kernel
from .callee import real

@kernel
def double(x):
    return 2 * real(x)
""",
}


class Package:
    def __init__(self, folder):
        self.folder, self.cache = folder / "tiny", folder / "cache"
        self.folder.mkdir()
        for name in ("_jit.py", "_cache.py"):
            shutil.copy(Path(skhmm.__file__).parent / name, self.folder)
        for name, text in FILES.items():
            (self.folder / name).write_text(text)

    def edit(self, name, old, new):
        (self.folder / name).write_text(FILES[name].replace(old, new))

    def start(self, arguments, first=""):
        code = (
            f"from tiny.caller import double\n{first}\n"
            f"print([double(x) for x in {arguments}], len(double.stats.cache_misses), 'compiled')"
        )
        return subprocess.Popen(
            [sys.executable, "-B", "-c", code],
            cwd=self.folder.parent,
            env=os.environ | {"NUMBA_CACHE_DIR": str(self.cache)},
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, arguments=(10,), first=""):
        return self.start(arguments, first).communicate()[0].strip()


@pytest.fixture
def package(tmp_path):
    return Package(tmp_path)


def test_only_a_change_to_compiled_source_compiles_again(package):
    assert package.run() == "[22] 1 compiled"
    package.edit("plain.py", "first", "second")
    assert package.run() == "[22] 0 compiled"
    package.edit("callee.py", "x +", "x -")
    assert package.run() == "[18] 1 compiled"
    package.edit("constants.py", "1", "2")
    assert package.run() == "[16] 1 compiled"
    assert len(list(package.cache.rglob("*.nbc"))) == 1


def test_the_largest_kernel_is_saved_and_found_again():
    skhmm.MultinomialHMMEstimator.from_parameters(
        startprob=[1], transmat=[[1]], emissionprob=[[1]]
    ).forward_backward([0])
    signature = log_sweep.signatures[0]
    assert KernelCache(log_sweep.py_func).load_overload(signature, log_sweep.targetctx) is not None


def test_a_process_that_outlives_an_upgrade_leaves_no_old_code(package):
    upgrade = f"open('tiny/callee.py', 'w').write({FILES['callee.py'].replace('x +', 'x -')!r})"
    assert package.run(first=upgrade) == "[22] 1 compiled"
    assert package.run() == "[18] 1 compiled"


def test_first_runs_at_once(package):
    runs = [package.start((10,)), package.start((0.25,))]
    assert [run.communicate()[0].split()[0] for run in runs] == ["[22]", "[2.5]"]
    assert package.run((10, 0.25)) == "[22, 2.5] 0 compiled"


def test_damaged_files_are_replaced(package):
    arguments = (10, 0.25, True, 1j)
    package.run(arguments)
    empty, short, altered, swapped = package.cache.rglob("*.nbc")
    saved = bytearray(altered.read_bytes())
    swapped.write_bytes(saved)
    saved[len(saved) // 4] ^= 1
    altered.write_bytes(saved)
    os.truncate(empty, 0)
    os.truncate(short, 1000)
    assert package.run(arguments) == "[22, 2.5, 4, (2+2j)] 4 compiled"
    assert package.run(arguments) == "[22, 2.5, 4, (2+2j)] 0 compiled"


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_a_disk_that_fills_up(package):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert package.run(first=limit) == "[22] 1 compiled"
    assert package.run() == "[22] 1 compiled"


def test_no_folder_is_writable(package):
    refuse = "import os\ndef refuse(*args, **kwargs): raise PermissionError\nos.makedirs = refuse"
    assert package.run(first=refuse) == "[22] 1 compiled"
    assert not package.cache.exists()
