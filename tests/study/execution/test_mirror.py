import os
from pathlib import Path

import pytest

from edgenoise.study.execution import mirror

pytest.importorskip("boto3")


def test_a_file_that_vanishes_during_a_snapshot_is_left_out(monkeypatch):
    monkeypatch.setattr("boto3.client", lambda service: None)
    copy, link = mirror.Mirror("s3://bucket/study"), os.link
    copy.folder.mkdir(parents=True)
    for name in ("ledger.jsonl", "kept", "fleeting"):
        (copy.folder / name).write_text(name)

    def too_late(source, target, **options):
        (copy.folder / "fleeting").unlink(missing_ok=True)
        link(source, target, **options)

    monkeypatch.setattr(os, "link", too_late)
    assert {path.name for path in Path(copy._snapshot()).iterdir()} == {"ledger.jsonl", "kept"}
