"""Runs jobs in this process, one after another."""

from edgenoise.study.search.planner import Planner


def run_here(planner: Planner) -> None:
    from edgenoise.study.training.worker import Worker  # loads PyTorch

    plan = planner.plan
    worker = Worker(plan.datasets.__getitem__, plan.study.resources, plan.encoders)
    while job := planner.next_job():
        for report in worker.reports(job):
            if not planner.receive(job.trial, report):
                break
