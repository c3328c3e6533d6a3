"""Runs jobs in this process, one after another."""

from edgenoise.study.search.planner import Planner


def run_here(planner: Planner) -> None:
    from edgenoise.study.training.worker import Worker  # loads PyTorch

    worker = Worker(planner.plan.datasets.__getitem__, planner.plan.study.resources)
    while job := planner.next_job():
        for report in worker.reports(job):
            if not planner.receive(job.trial, report):
                break
