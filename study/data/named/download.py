"""Where the raw files of a named data set are found, or downloaded to."""

import os
from collections.abc import Sequence
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from platformdirs import user_cache_path

from edgenoise.study.errors import InputError
from edgenoise.study.files import replace_file

DOWNLOAD_TIMEOUT_SECONDS = 20


def raw_folder(name: str, files: Sequence[str], url: str) -> Path:
    """`$EDGENOISE_DATA/<name>/raw` if it has the files, else the user's cache, filled once."""
    if root := os.environ.get("EDGENOISE_DATA"):
        folder = Path(root, name, "raw")
        if all((folder / file).is_file() for file in files):
            return folder
    folder = user_cache_path("edgenoise") / name / "raw"
    for file in files:
        if not (folder / file).is_file():
            try:
                with urlopen(f"{url}/{file}", timeout=DOWNLOAD_TIMEOUT_SECONDS) as response:
                    replace_file(folder / file, response.read())
            except (OSError, HTTPException) as error:
                raise InputError(
                    f"could not download {name} from {url} ({getattr(error, 'reason', error)}). "
                    f"Check the network, or put {', '.join(files)} in $EDGENOISE_DATA/{name}/raw/."
                ) from None
    return folder
