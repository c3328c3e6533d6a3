import pytest

from support import DATA


@pytest.fixture(autouse=True, scope="session")
def _real_data_is_never_downloaded():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EDGENOISE_DATA", str(DATA))
        yield
