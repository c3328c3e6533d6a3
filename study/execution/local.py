"""Runs jobs in this process, one after another."""

from collections.abc import Callable

import psutil

from edgenoise.study.errors import InputError
from edgenoise.study.search.plan import Plan
from edgenoise.study.search.planner import Planner


def cpu_notice(fault: str) -> str:
    return f"Training on the CPU, as the GPU cannot be used: {fault}."


def run_here(planner: Planner, say: Callable[[str], None]) -> None:
    from edgenoise.study.training.devices import unused_card  # loads PyTorch
    from edgenoise.study.training.worker import Worker

    plan = planner.plan
    if fault := unused_card(plan.study.resources):
        say(cpu_notice(fault))
    worker = Worker(plan.tasks.__getitem__, plan.study.resources)
    while job := planner.next_job():
        for report in worker.reports(job):
            if not planner.receive(job.trial, report):
                break


def check_fits_this_machine(plan: Plan) -> None:
    if plan.study.resources.device == "cuda":
        from edgenoise.study.training.devices import device_for  # loads PyTorch

        device_for(plan.study.resources)
    needed, present = plan.trial_bytes(all_seeds_together=False), psutil.virtual_memory().total
    if needed > present:
        raise InputError(
            f"a trial needs about {needed / 1e9:,.1f} GB of memory, and this machine has "
            f"{present / 1e9:,.1f} GB. Use fewer seeds, a smaller model or batch, or a cluster."
        )
