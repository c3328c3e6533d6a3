"""Whether a cluster's GPUs work, and why its workers do not come."""

import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from edgenoise.study.execution.ray.placement import HEAD

PROBE_SECONDS, PROBE_SHARE = 60, 0.01
WATCH_SECONDS = 2.0
# The autoscaler's status names a failed launch without its cause, which only its log has.
_FAILED_LAUNCH = re.compile(r"Failed to launch \d+ nodes of type (\S+): (.+)")


def fault_of_all_gpus() -> str | None:
    """Why no node that is up can compute on its GPU. Ray also counts Apple's, and any card.

    A node that does not answer in time is taken to work.
    """
    probes = [
        ray.remote(_gpu_fault)
        .options(
            num_cpus=0,
            num_gpus=PROBE_SHARE,
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False),
        )
        .remote()
        for node in ray.nodes()
        if node["Alive"] and node["Resources"].get("GPU")
    ]
    try:
        faults: list[str | None] = ray.get(probes, timeout=PROBE_SECONDS)
    except RayError:
        return None
    return faults[0] if faults and all(faults) else None


def _gpu_fault() -> str | None:
    from edgenoise.study.training.devices import GPU, fault_of  # loads PyTorch

    return fault_of(GPU)


def autoscaler_log() -> Path:
    head = next(node for node in ray.nodes() if node["Alive"] and HEAD in node["Resources"])
    return Path(head["RayletSocketName"]).parent.parent / "logs" / "monitor.log"


class LaunchWatch(tune.Callback):
    """Says each new reason for which the cloud refuses a machine, once."""

    def __init__(self, log: Path, say: Callable[[str], None]) -> None:
        self._log, self._say = log, say
        self._read = log.stat().st_size if log.exists() else 0
        self._said: set[str] = set()
        self._looked_at = -WATCH_SECONDS

    def on_step_begin(self, iteration: int, trials: list[Any], **info: Any) -> None:
        if time.monotonic() - self._looked_at < WATCH_SECONDS:
            return
        self._looked_at = time.monotonic()
        for kind, reason in _FAILED_LAUNCH.findall(self._new_lines()):
            reason = reason.removeprefix("Node Launch Exception ").strip()
            if (category := kind + reason.partition(":")[0]) not in self._said:
                self._said.add(category)
                self._say(
                    f"The autoscaler could not start a {kind} worker: {reason}\n"
                    "It keeps trying, and the head is billed until `ray down`. "
                    "docs/cluster.md says how to raise a quota."
                )

    def _new_lines(self) -> str:
        try:
            with self._log.open("rb") as file:
                is_rotated = self._log.stat().st_size < self._read
                start = file.seek(0 if is_rotated else self._read)
                lines, end, _ = file.read().rpartition(b"\n")
        except OSError:
            return ""
        self._read = start + len(lines + end)
        return lines.decode(errors="replace")
