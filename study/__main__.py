"""The `edgenoise` command's process. `python -m edgenoise.study` is the same."""

import gc

from edgenoise.study import cli
from edgenoise.study.streams import spell_out_what_streams_lack

RARE_COLLECTIONS = 50_000  # with Python's own threshold, collecting is a tenth of the imports


def main() -> int:
    spell_out_what_streams_lack()
    gc.set_threshold(RARE_COLLECTIONS)
    code = cli.main()
    gc.freeze()  # or leaving would walk through every library's objects, for most of a second
    return code


if __name__ == "__main__":
    raise SystemExit(main())
