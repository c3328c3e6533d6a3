from pathlib import Path

import numpy as np

from edgenoise import study
from edgenoise.study.config.loading import read_request
from edgenoise.study.execution.ray.submission import Submission
from edgenoise.study.head import print_packed
from edgenoise.study.search.plan import make_plan
from support import QUICK, random_edges


def test_a_fetched_folder_has_its_data_and_its_schedule(monkeypatch, capsys):
    np.savetxt("e.txt", random_edges(30, 99).T, "%d")
    Path("steps.csv").write_text("iteration,rate\n1,0.1\n4,0.5\n")
    settings = QUICK | {"data.name": None, "data.edges": "e.txt", "noise.schedule": "steps.csv"}
    on_head = study.run(settings, out="head")
    print_packed("head")
    parcel = capsys.readouterr().out
    monkeypatch.setattr("ray.job_submission.JobSubmissionClient", lambda address: None)
    monkeypatch.setattr(Submission, "_submit", lambda *_: "job")
    monkeypatch.setattr(Submission, "_wait", lambda *_: ("SUCCEEDED", parcel))
    plan = make_plan(read_request(settings), [])
    Submission(plan, "http://head", None, print).finish("job", Path("fetched"))
    for name in ("e.txt", "steps.csv"):
        Path(name).unlink()
    assert study.run("fetched").test == on_head.test
