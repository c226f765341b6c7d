import numpy as np
import pytest
import torch
from gymnasium.spaces import Discrete

from dne_toolkit import Board
from dne_toolkit.encoding.actions import Actions
from dne_toolkit.encoding.layout import Layout
from dne_toolkit.encoding.senses import Senses
from dne_toolkit.learners.imitation import Imitation
from dne_toolkit.team.sharing import MergedUpdates, SharedWins


def test_merged_agents_end_at_the_sum_of_all_updates_however_late_they_read():
    with Board(agents=9) as board:
        nets = [torch.nn.BatchNorm1d(1) for _ in range(9)]  # a weight of 1, and a buffer
        merges = [MergedUpdates(board.join(), net) for net in nets]
    nets[0].running_mean += 5
    for merge in merges:
        merge.exchange()
    for _ in range(2):
        for slot, (net, merge) in enumerate(zip(nets, merges, strict=True)):
            net.weight.data += slot
            merge.exchange()
    for merge in merges * 4:  # each exchange reads two of the eight peers
        merge.exchange()
    assert [net.weight.item() for net in nets] == pytest.approx([1 + 2 * 36 / 3] * 9)
    assert [net.running_mean.item() for net in nets] == [5] * 9


def test_agents_stay_apart_until_one_leads_and_a_restarted_one_rejoins():
    nets, found = [torch.nn.LayerNorm(1) for _ in range(4)], set()
    with Board(agents=3) as board:
        seats = [board.join() for _ in range(3)]
        merges = [MergedUpdates(seat, nets[seat.slot], lambda: True, lambda s=seat.slot: s in found) for seat in seats]

        def exchange(*steps):
            for net, merge, step in zip(nets, merges, steps, strict=False):
                net.weight.data += step
                merge.exchange()
            return [net.weight.item() for net in nets[:3]]

        assert exchange(1, 2, 3) == [2, 3, 4]
        found.add(1)
        assert exchange(0, 0, 0) == [2, 3, 3] and exchange(0, 0, 0) == [3, 3, 3]
        assert exchange(3, 0, 0) == pytest.approx([4, 4, 4])
        seats[0].close()
        MergedUpdates(board.join(0), nets[3]).exchange()
        assert nets[3].weight.item() == pytest.approx(4)


def test_of_two_origins_published_at_once_the_lower_slots_stands():
    nets = [torch.nn.LayerNorm(1) for _ in range(2)]
    with Board(agents=2) as board:
        seats = [board.join() for _ in nets]
    merges = [MergedUpdates(seat, net) for seat, net in zip(seats, nets, strict=True)]
    nets[0].weight.data += 6
    read, seats[0].read = seats[0].read, lambda *_: []
    for merge in merges[::-1]:
        merge.exchange()
    seats[0].read = read
    for merge in merges:
        merge.exchange()
    assert [net.weight.item() for net in nets] == [7, 7]


def test_one_agents_win_reaches_its_peer_once():
    senses = Senses(Layout.of(Discrete(9)), Actions.of(Discrete(9)), 1, False)
    winner, peer = (Imitation(senses, envs=1, gamma=1, capacity=100) for _ in range(2))
    with Board(agents=2) as board:
        links = [SharedWins(board.join(), imitation) for imitation in (winner, peer)]
    winner.watch(np.full((1, 1, 1), 4, np.uint8), np.full((1, 1, 1), 7), np.ones((1, 1)), np.ones((1, 1), bool))
    for link in links * 2:
        link.exchange()
    assert len(winner) == len(peer) == 1
    assert [array.item() for array in peer.sample(1)] == [4, 7, 1]
