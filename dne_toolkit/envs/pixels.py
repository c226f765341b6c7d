"""ViZDoom and Atari: small grey frames, stacked, with each action held for several."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from ..adapter import EnvAdapter
from ..errors import require
from ..settings import EnvSettings


class _GreyFrames(EnvAdapter):
    side: ClassVar[int]

    def screen(self, observed: Any) -> Any:
        """The picture in an observation, or its space."""
        return observed

    def observed_space(self, space: gym.Space) -> gym.Space:
        if len(self.screen(space).shape) < 2:  # Atari's RAM
            return space
        require("cv2", self.name, f"resizing {self.name} frames")
        return gym.spaces.Box(0, 255, (self.side, self.side), np.uint8)

    def observe(self, observation: Any) -> Any:
        frame = self.screen(observation)
        if frame.ndim < 2:
            return observation
        cv2 = import_module("cv2")
        if frame.ndim == 3 and frame.shape[2] == 3:
            frame = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
        return cv2.resize(frame, (self.side, self.side), interpolation=cv2.INTER_AREA)


def _cell(x: float, y: float) -> tuple[float, float]:
    """Doom's units as cells of a player's width, with y downwards as on a screen."""
    return x / 32, -y / 32


class Doom(_GreyFrames):
    name, package, side = "doom", "vizdoom", 42

    def register(self, env_id: str) -> None:
        if env_id.lower().startswith("vizdoom"):
            require("vizdoom.gymnasium_wrapper", "doom", env_id)

    def defaults(self, spec: EnvSpec | None, preset: str | None) -> dict[str, Any]:
        defaults: dict[str, Any] = {"env": {"repeat": 6}, "learner": {"frames": 4}}
        if preset == "paper":
            defaults["learner"] |= {"max_grad_norm": 5.0, "anneal_updates": 30_000}
            defaults |= {"backend": {"name": "icm"}, "reward": {"decay_limit": 30}}
        return defaults

    def make_arguments(self, settings: EnvSettings) -> tuple[dict[str, Any], int]:
        vizdoom = import_module("vizdoom")
        cheap = {
            "screen_resolution": vizdoom.ScreenResolution.RES_160X120,
            "frame_skip": settings.repeat,  # the engine then draws only the last frame
            "doom_config_path": os.devnull,  # or every game rewrites one file in the current directory
        }
        return cheap | settings.kwargs, 1

    def wrap(self, env: gym.Env) -> gym.Env:
        # Each game makes this as it starts, and exits if another has done so since it looked.
        os.makedirs("_vizdoom", exist_ok=True)
        return _MendedDoom(env)

    def position(self, env: gym.Env) -> Any:
        game, variables = env.unwrapped.game, import_module("vizdoom").GameVariable  # type: ignore[attr-defined]
        return _cell(*(game.get_game_variable(axis) for axis in (variables.POSITION_X, variables.POSITION_Y)))

    def map(self, env: gym.Env) -> dict[str, Any] | None:
        game = env.unwrapped.game  # type: ignore[attr-defined]
        game.set_sectors_info_enabled(True)
        env.reset(seed=0)
        lines = (line for sector in game.get_state().sectors for line in sector.lines if line.is_blocking)
        return {"walls": [[*_cell(line.x1, line.y1), *_cell(line.x2, line.y2)] for line in lines]}

    def screen(self, observed: Any) -> Any:
        return observed["screen"] if isinstance(observed, dict | gym.spaces.Dict) else observed


class _MendedDoom(gym.Wrapper):
    """ViZDoom ends episodes on a black frame, calls a timeout a termination, and leaves its game running."""

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        self._last, info = self.env.reset(**kwargs)
        return self._last, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if not (terminated or truncated):
            self._last = observation
        return self._last, reward, terminated and not truncated, truncated, info

    def close(self) -> None:
        self.env.close()
        self.unwrapped.game.close()  # type: ignore[attr-defined]


class Atari(_GreyFrames):
    name, package, side = "atari", "ale_py", 84

    def register(self, env_id: str) -> None:
        if env_id.upper().startswith("ALE/") or "NoFrameskip" in env_id:
            require("ale_py", "atari", env_id)
        elif env_id.endswith(("-v0", "-v4")) and find_spec("ale_py"):  # the older ids have no prefix
            import_module("ale_py")

    def defaults(self, spec: EnvSpec | None, preset: str | None) -> dict[str, Any]:
        skips_itself = spec is None or spec.kwargs.get("frameskip") != 1
        return {"env": {"repeat": 1 if skips_itself else 4}, "learner": {"frames": 4}}

    def make_arguments(self, settings: EnvSettings) -> tuple[dict[str, Any], int]:
        ale = import_module("ale_py")
        ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)  # or every env prints a banner
        return super().make_arguments(settings)
