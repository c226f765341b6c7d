import os
import pickle
import signal
import stat
import subprocess
import sys
import time
from itertools import pairwise

import board_contract
import numpy as np
import pytest
from toys import Corridor, python

from dne_toolkit import Board, DivideAndExplore, DneError
from dne_toolkit.board import place, records

# Every element of a version is its number, so a torn read shows as a mixture.
WRITER = """
import itertools, sys, numpy as np
from dne_toolkit import Board
seat = Board(sys.argv[1]).join(0)
for n in itertools.count():
    array = {"n": np.full(20_000 + n % 7, n)}
    seat.publish("topic", lambda: array, array if sys.argv[2] == "changes" else None)
"""


def numbers(updates):
    for update in updates:
        assert (update.arrays["n"] == update.arrays["n"][0]).all()
        assert len(update.arrays["n"]) == 20_000 + update.arrays["n"][0] % 7
        yield int(update.arrays["n"][0]), update.whole


@pytest.mark.parametrize("mode", ["whole", "changes"])
def test_no_torn_read_from_a_writer_that_is_fast_frozen_or_killed(mode):
    with Board(agents=1) as board:
        reader, seen = board.watch(), []
        writer = subprocess.Popen([sys.executable, "-c", WRITER, board.name, mode])
        try:
            while len(seen) < 2000:
                assert writer.poll() is None
                seen += numbers(reader.read("topic", 0))
                if seen and len(seen) % 100 < 3:
                    writer.send_signal(signal.SIGSTOP)
                    assert list(numbers(board.watch().read("topic", 0)))  # a newcomer is not kept waiting
                    writer.send_signal(signal.SIGCONT)
                    time.sleep(0.001)
        finally:
            writer.kill()
            writer.wait()
        seen += numbers(reader.read("topic", 0))
        for (before, _), (after, whole) in pairwise(seen):
            assert after > before if whole else after == before + 1  # no change is ever skipped
        assert board.join().slot == 0  # the dead writer's slot is free


def test_a_half_written_change_is_not_read():
    with Board(agents=1) as board:
        seat = board.join()
        for n in range(2):
            seat.publish("topic", lambda: {"a": np.arange(9)}, {"a": np.full(9, n)})
        path = board.directory / "0-topic"
        whole = path.read_bytes()
        for damaged in (whole[:-1], whole[:-1] + b"\xff"):
            path.write_bytes(damaged)
            assert [update.whole for update in board.watch().read("topic", 0)] == [True]


@pytest.mark.parametrize("check", board_contract.CHECKS)
def test_the_contract(check):
    with Board(agents=2) as board:
        check(board)


def test_a_board_is_private_and_goes_with_its_last_member():
    board = Board()
    other = pickle.loads(pickle.dumps(board))
    assert stat.S_IMODE(board.directory.stat().st_mode) == 0o700
    board.close()
    assert board.directory.exists()
    other.close()
    assert not board.directory.exists()


def test_a_killed_members_board_is_swept_by_the_next():
    name = f"killed-{os.getpid()}"
    code = f"import os, dne_toolkit\nb = dne_toolkit.Board({name!r}, 5)\n"
    code += "print(b.agents, flush=True)\nos.kill(os.getpid(), 9)"
    assert python("-c", code, check=False).stdout == "5\n"
    with Board(name, agents=2) as board:
        assert board.agents == 2


def test_a_small_dev_shm_is_not_used(monkeypatch):
    usage = place.shutil.disk_usage("/")._replace(total=64 << 20)
    monkeypatch.setattr(place.shutil, "disk_usage", lambda _: usage)
    assert not str(place.directory_of("a")).startswith("/dev/shm")


def test_a_full_board_is_a_clear_error_and_keeps_the_last_version(monkeypatch):
    with Board(agents=1) as board:
        seat = board.join()
        seat.publish("topic", lambda: {"a": np.ones(1)})
        (board.directory / "0-topic.draft").symlink_to("/dev/full")
        with pytest.raises(DneError, match="No space left"):
            seat.publish("topic", lambda: {"a": np.zeros(records.MIN_CHANGES)})
        assert seat.read("topic", 0)[0].arrays["a"] == 1


def test_misuse_is_named():
    with pytest.raises(DneError, match="name"):
        Board("../up")
    with Board(agents=1) as board:
        with pytest.raises(DneError, match="in use with 1 agents, not 2"):
            Board(board.name, agents=2)
        seat = board.join()
        with pytest.raises(DneError, match="all 1 slots"):
            board.join()
        seat.close()


def test_members_with_different_backends_are_told_so():
    with Board(agents=2) as board:
        first = DivideAndExplore(Corridor(), "count", board=board)
        first.engine.sync()
        with pytest.raises(DneError, match=r"slot 0 has count.* this agent has rnd"):
            DivideAndExplore(Corridor(), "rnd", board=board)
