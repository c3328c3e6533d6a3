"""The `edgenoise` command's process. `python -m edgenoise.study` is the same."""

from edgenoise.study import cli
from edgenoise.study.streams import spell_out_what_streams_lack


def main() -> int:
    spell_out_what_streams_lack()
    return cli.main()


if __name__ == "__main__":
    raise SystemExit(main())
