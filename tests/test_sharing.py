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
    for _ in range(2):
        for slot, (net, merge) in enumerate(zip(nets, merges, strict=True)):
            net.weight.data += slot
            merge.exchange()
    for merge in merges * 4:  # each exchange reads two of the eight peers
        merge.exchange()
    assert [net.weight.item() for net in nets] == pytest.approx([1 + 2 * 36 / 3] * 9)
    assert [net.running_mean.item() for net in nets] == [5] * 9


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
