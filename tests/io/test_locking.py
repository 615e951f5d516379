"""One job at a time in a folder."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from pynmfr import NMFValueError
from pynmfr.common import files

HOLDER = """
import pathlib, sys
from pynmfr.common.files import locking
with locking(pathlib.Path(sys.argv[1])):
    print(flush=True)
    sys.stdin.read()
"""


def test_the_lock_of_a_live_job_keeps_others_out_and_that_of_a_killed_one_does_not(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(files, "_SECONDS_TO_WAIT", 0.2)
    command = [sys.executable, "-c", HOLDER, str(tmp_path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with pytest.raises(NMFValueError, match="Another job"), files.locking(tmp_path):
            pass
        holder.kill()
    monkeypatch.undo()
    with files.locking(tmp_path):
        pass
    assert not list(tmp_path.iterdir())


def test_jobs_that_take_turns_with_a_lock_lose_no_update(tmp_path):
    (counter := tmp_path / "counter").write_text("0")

    def add_one(_):
        with files.locking(tmp_path):
            counter.write_text(str(int(counter.read_text()) + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_one, range(100)))
    assert counter.read_text() == "100"
