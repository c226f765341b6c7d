"""A policy's first episodes as a video."""

from contextlib import closing
from pathlib import Path
from typing import Any

from ..envs.source import EnvSource
from ..errors import InputError, require
from ..files import drafting
from ..runs.policy import Policy
from ..settings import EvalSettings
from .evaluation import play

_EPISODES, _FRAMES = 3, 3000
_CODECS = {".mp4": "libx264", ".webm": "libvpx", ".gif": "gif"}


def record(policy: Policy, source: EnvSource, path: Path, settings: EvalSettings, seed: int) -> None:
    if path.suffix.lower() not in _CODECS:
        raise InputError(f"a video's name must end in one of {', '.join(_CODECS)}, got {path.name!r}")
    ffmpeg = require("imageio_ffmpeg", "video", "recording a video")
    with drafting(path) as draft, closing(source.stock_pool(1, seed, "rgb_array")) as pool:
        env, frames = pool.envs[0], 0
        if env.render_mode != "rgb_array":
            raise InputError('a video needs an env that is made with render_mode="rgb_array"')
        writer: Any = None

        def shoot() -> None:
            nonlocal writer, frames
            frame: Any = env.render()
            if writer is None:
                rate = env.metadata.get("render_fps", 30) / source.settings.repeat
                codec = _CODECS[path.suffix.lower()]
                colours = "rgb8" if codec == "gif" else "yuv420p"
                options = {"fps": rate, "codec": codec, "pix_fmt_out": colours, "ffmpeg_log_level": "error"}
                writer = ffmpeg.write_frames(str(draft), frame.shape[1::-1], macro_block_size=2, **options)
                writer.send(None)
            writer.send(frame.tobytes())
            frames += 1

        try:
            for _ in range(min(settings.episodes, _EPISODES)):
                if frames < _FRAMES:
                    limit = min(settings.max_steps, _FRAMES - frames)
                    play(policy, pool, 1, 1, settings.model_copy(update={"max_steps": limit}), shoot)
                    shoot()
        finally:
            if writer:
                writer.close()
