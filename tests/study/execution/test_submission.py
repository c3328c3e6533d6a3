import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np

from edgenoise import study
from edgenoise.study import head
from edgenoise.study.config.loading import read_request
from edgenoise.study.execution.ray import uploads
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


def test_a_study_too_large_for_one_job_arrives_in_pieces(monkeypatch, tmp_path):
    sizes, arrived = [], []

    def on_head(self, arguments, runtime_env, metadata=None):
        files = shutil.copytree(runtime_env["working_dir"], tmp_path / f"job{len(sizes)}")
        sizes.append(sum(path.stat().st_size for path in files.iterdir()))
        with chdir(files):
            head.main(*arguments)

    monkeypatch.setattr(uploads, "PIECE_BYTES", 20_000)
    monkeypatch.setattr(head, "STUDIES", tmp_path / "head")
    monkeypatch.setattr(head, "run", lambda out, staged: arrived.append(staged))
    monkeypatch.setattr("ray.job_submission.JobSubmissionClient", lambda address: None)
    monkeypatch.setattr(Submission, "_under_way", lambda *_: None)
    monkeypatch.setattr(Submission, "_submit", on_head)
    monkeypatch.setattr(Submission, "_wait", lambda *_: ("SUCCEEDED", ""))
    np.savetxt("e.txt", random_edges(200, 3000).T, "%d")
    settings = QUICK | {"data.name": None, "data.edges": "e.txt"}
    expected = study.run(settings)
    Submission(make_plan(read_request(settings), []), "http://head", None, print).start()
    Path("e.txt").unlink()
    assert len(sizes) > 2
    assert max(sizes) == 20_000
    assert study.run(*arrived).test == expected.test
    assert list((tmp_path / "head/.uploads").iterdir()) == []
