"""The timings of PyTorch's ResNet-18 that test/gpu measures, to show beside the benchmark's."""

from __future__ import annotations

import json
from pathlib import Path

from .errors import BenchError
from .results import Figure


def load(path: Path) -> dict[str, Figure]:
    """The file maps the name of each set-up to its samples, in milliseconds."""
    try:
        timings = json.loads(path.read_text())
        if not all(min(times) > 0 for times in timings.values()):
            raise ValueError("a time is not positive")
        return {name: Figure.of([ms / 1e3 for ms in times]) for name, times in timings.items()}
    except (ValueError, TypeError, AttributeError) as error:
        raise BenchError(f"{path} does not map names to lists of times: {error}") from error
