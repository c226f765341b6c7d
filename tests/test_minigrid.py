import gymnasium as gym
import numpy as np
import pytest
from minigrid.envs import MultiRoomEnv

from dne_toolkit.encoding import trees
from dne_toolkit.envs.minigrid import rooms
from dne_toolkit.envs.minigrid.compiled import CompiledPool, can_compile
from dne_toolkit.envs.minigrid.envpool import FAMILIES, EnvPool
from dne_toolkit.envs.minigrid.mission import mission_codes
from dne_toolkit.envs.stock import StockPool
from dne_toolkit.registry import env_class
from dne_toolkit.runs.plan import make_source

COMPILED = {
    env_class(spec): task
    for task, spec in sorted(gym.registry.items(), reverse=True)
    if task.startswith("MiniGrid") and "WFC" not in task and can_compile(env_class(spec))
}
ONE = np.array([0])
BUSY = [0.14, 0.14, 0.32, 0.16, 0.07, 0.16, 0.01]  # odds of each action that make things happen


def source(task, **settings):
    return make_source({"id": task, **settings})[0]


def replay(env, seed, steps):
    """Play the same actions in both engines, and return the rewards of the episodes that terminated."""
    fast, stock = env.pool(1, 0), env.stock_pool(1, 0)
    assert isinstance(fast, CompiledPool)
    endings, done = [], True
    for action in np.random.default_rng(seed).choice(7, (steps, 1), p=BUSY):
        if done:
            np.testing.assert_equal(fast.reset(ONE), stock.reset(ONE))
        outcome = fast.step(action, ONE)
        np.testing.assert_equal(outcome, stock.step(action, ONE))
        endings += outcome[1][outcome[2]].tolist()
        done = outcome[2][0] or outcome[3][0]
    return endings


@pytest.mark.parametrize("task", COMPILED.values())
def test_compiled_rules_match_the_stock_env_step_for_step(task):
    for seed in range(2):
        replay(source(task, fixed_seed=seed), seed, 400)


@pytest.mark.parametrize(
    ("task", "kwargs"),
    [
        ("MiniGrid-DoorKey-5x5-v0", {"agent_view_size": 5}),
        ("MiniGrid-KeyCorridorS3R1-v0", {}),
        ("MiniGrid-ObstructedMaze-1Dlh-v0", {"max_steps": 4000}),
        ("MiniGrid-LavaGapS5-v0", {}),
    ],
)
def test_compiled_rules_match_through_to_a_win(task, kwargs):
    assert max(replay(source(task, fixed_seed=1, kwargs=kwargs), 0, 6000)) > 0


def test_compiled_pool_keeps_drawing_new_levels():
    pool, ids = source("MiniGrid-KeyCorridorS3R3-v0").pool(64, 0), np.arange(64)
    levels = set()
    for _ in range(10):
        pool.reset(ids)
        levels |= {grid.tobytes() for grid in pool.grids}
        for _ in range(200):
            pool.step(np.zeros(64, int), ids)
    assert len(levels) > 300


def test_compiled_room_search_draws_what_the_stock_one_draws():
    def measures(fast):
        env = MultiRoomEnv(5, 5, 8)
        if fast:
            rooms.speed_up(env)
        rows = []
        for seed in range(500):
            env.reset(seed=seed)
            chain = env.rooms
            doors = [np.subtract(room.entryDoorPos, room.top) for room in chain[1:]]
            for room, door in zip(chain[1:], doors, strict=True):  # in a wall, and never in a corner
                assert ((door == 0) | (door == np.subtract(room.size, 1))).sum() == 1
            sizes = np.mean([room.size for room in chain], axis=0)
            rows.append([*sizes, *np.mean(doors, axis=0), *chain[0].top, *chain[-1].top])
        return np.array(rows)

    fast, stock = measures(True), measures(False)
    assert (abs(fast.mean(0) - stock.mean(0)) < 4 * np.sqrt((fast.var(0) + stock.var(0)) / 500)).all()


ENVPOOL_TASKS = [
    "MiniGrid-Fetch-5x5-N2-v0",
    "MiniGrid-GoToDoor-5x5-v0",
    "MiniGrid-MemoryS7-v0",
    "MiniGrid-RedBlueDoors-6x6-v0",
    "MiniGrid-Unlock-v0",
]


def random_play(pool, episodes):
    """For each episode: its return, its length, its mission's length, and what its views held on average."""
    ids, rng = np.arange(episodes), np.random.default_rng(0)
    table = np.zeros((episodes, 14))
    table[:, 2] = (pool.reset(ids)["mission"] > 0).sum(1)
    while len(ids):
        observations, rewards, terminated, truncated = pool.step(rng.choice(7, len(ids), p=BUSY), ids)
        table[ids, 0] += rewards
        table[ids, 1] += 1
        table[ids, 3:] += (observations["image"][..., 0, None] == np.arange(11)).sum((1, 2))
        ids = ids[~(terminated | truncated)]
    table[:, 3:] /= table[:, 1:2]
    return table


@pytest.mark.parametrize("task", ENVPOOL_TASKS)
def test_envpool_plays_like_the_stock_env(task):
    pytest.importorskip("envpool")
    env, count = source(task), 100
    assert isinstance(env.pool(1, 0), EnvPool)
    fast, stock = random_play(env.pool(count, 0), count), random_play(env.stock_pool(count, 0), count)
    assert (abs(fast.mean(0) - stock.mean(0)) <= 4 * np.sqrt((fast.var(0) + stock.var(0)) / count)).all()


def test_every_envpool_family_is_compared():
    assert all(any(family in task for task in ENVPOOL_TASKS) for family in FAMILIES)


@pytest.mark.parametrize(
    "change",
    [
        {"fast": False},
        {"repeat": 2},
        {"wrappers": ["minigrid.wrappers:ActionBonus"]},
        {"kwargs": {"max_episode_steps": 5}},
    ],
)
def test_an_altered_env_runs_as_it_is(change):
    assert isinstance(source("MiniGrid-DoorKey-5x5-v0", **change).pool(1, 0), StockPool)


def test_the_papers_tasks_are_registered():
    maze = gym.make("MiniGrid-MultiRoom-N10-S4-v0").unwrapped
    maze.reset(seed=0)
    assert (len(maze.rooms), maze.max_steps) == (10, 200)
    corridor = gym.make("MiniGrid-KeyCorridorS10R4-v0").unwrapped
    assert (corridor.room_size, corridor.num_rows) == (10, 4)


def test_the_policy_can_tell_missions_apart():
    a, b = "put the red ball near the blue key", "put the blue ball near the red key"
    assert not np.array_equal(mission_codes(a), mission_codes(b))
    env = source("BabyAI-GoToLocal-v0")
    assert env.observation_space.contains(trees.take(env.stock_pool(1, 0).reset(ONE), 0))
