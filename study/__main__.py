"""`python -m edgenoise.study` is the `edgenoise` command."""

from edgenoise.study.cli import main

raise SystemExit(main())
