"""What every kind of board must do. Each check takes a new board of two agents."""

import numpy as np


def arrays_keep_their_shape_and_order(board):
    arrays = {"transposed": np.arange(6).reshape(2, 3).T, "scalar": np.array(2.5), "empty": np.zeros(0, np.uint64)}
    seat = board.join(0)
    assert seat.read("topic", 0) == []
    seat.publish("topic", lambda: arrays)
    (update,) = seat.read("topic", 0)
    np.testing.assert_equal(update.arrays, arrays)
    assert update.arrays["transposed"].flags.writeable and seat.read("topic", 0) == seat.read("topic", 1) == []


def a_reader_that_keeps_up_never_reads_the_whole_state_again(board):
    seat, wholes, updates = board.join(0), [], []
    for _ in range(200):
        seat.publish("topic", lambda: wholes.append(1) or {"a": np.zeros(100_000)}, {"a": np.zeros(2000)})
        updates += seat.read("topic", 0)
    assert [update.whole for update in updates] == [True] + [False] * 199
    assert 2 <= len(wholes) <= 5  # the topic is compacted, at a cost in proportion to the changes
    assert [update.version for update in updates] == sorted({update.version for update in updates})


def any_reader_arrives_at_the_writers_state(board):
    rng, seat, state, copy = np.random.default_rng(0), board.join(0), np.zeros(9000), None
    for _ in range(300):
        state += (change := rng.integers(9, size=9000))
        seat.publish("topic", lambda: {"a": state}, {"a": change} if rng.random() < 0.95 else None)  # noqa: B023
        if rng.random() < 0.2:
            for update in seat.read("topic", 0):
                copy = update.arrays["a"] if update.whole else copy + update.arrays["a"]
            assert np.array_equal(copy, state)


def a_slots_next_holder_replaces_its_state(board):
    reader = board.watch()
    for number in (5, 1):
        seat = board.join(1)
        seat.publish("topic", lambda number=number: {"a": np.array(number)}, {"a": np.array(0)})
        seat.close()
        assert [(update.whole, update.arrays["a"]) for update in reader.read("topic", 1)] == [(True, number)]


CHECKS = [
    arrays_keep_their_shape_and_order,
    a_reader_that_keeps_up_never_reads_the_whole_state_again,
    any_reader_arrives_at_the_writers_state,
    a_slots_next_holder_replaces_its_state,
]
