"""What several test files share."""

import os
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("EDGENOISE_DATA") or REPOSITORY.parent / "shared" / "data")

needs_data = pytest.mark.skipif(not (DATA / "Cora").is_dir(), reason="EDGENOISE_DATA is not set")
