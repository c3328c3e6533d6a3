"""The `edgenoise` command. Results go to standard output, and progress to standard error."""

import argparse
import os
import signal
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from edgenoise.study import api
from edgenoise.study.config.loading import parse_overrides
from edgenoise.study.errors import InputError, StudyFailedError
from edgenoise.study.files import user_path

Arguments = argparse.Namespace


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parse(sys.argv[1:] if argv is None else argv)
    return guarded(lambda: _act(arguments))


def _act(arguments: Arguments) -> None:
    """Any verb that uses a model's folder has its --out checked against all else that it names."""
    if "folder" in arguments and arguments.out:
        from edgenoise.study.results.protection import check_outputs

        given = (value for name, value in vars(arguments).items() if name != "out")
        inputs = [Path(os.path.expanduser(v)) for v in given if isinstance(v, str | Path)]  # noqa: PTH111
        check_outputs([user_path(arguments.out)], [user_path(arguments.folder)], inputs)
    arguments.action(arguments)


def guarded(action: Callable[[], None]) -> int:
    """Turns what can go wrong into one message and an exit code."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # stop as cleanly as on Ctrl-C
    try:
        action()
    except InputError as error:
        return _fail(error, 2)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        sys.stdout = None
        return 0
    except (StudyFailedError, OSError) as error:
        return _fail(error, 1)
    except KeyboardInterrupt:
        return _fail("interrupted. A study resumes when the same command is run again.", 130)
    return 0


def _fail(message: object, code: int) -> int:
    print(f"edgenoise: {message}", file=sys.stderr)
    return code


def _run(arguments: Arguments) -> None:
    study, overrides = _study_and_overrides(arguments.study)
    verb: Any = api.dry_run if arguments.dry_run else api.submit if arguments.detach else api.run
    print(verb(study, overrides, out=arguments.out, address=arguments.address))


def _train(arguments: Arguments) -> None:
    print(api.train(*_study_and_overrides(arguments.study), out=arguments.out))


def _report(arguments: Arguments) -> None:
    print(api.report(*arguments.folders, out=arguments.out, export=arguments.export))


def _predict(arguments: Arguments) -> None:
    names = ("top", "per_node", "pairs", "nodes", "explain", "edges", "features", "side")
    choice = {name: getattr(arguments, name) for name in names}
    _write(api.predict(arguments.folder, **choice), arguments.out)


def _embed(arguments: Arguments) -> None:
    _write(api.embed(arguments.folder, arguments.file), arguments.out)


def _reconstruct(arguments: Arguments) -> None:
    result = api.reconstruct(arguments.folder, arguments.file)
    tables = {None: result.values, "sample": result.sample_errors, "node": result.node_errors}
    _write(tables[arguments.errors], arguments.out)


def _impute(arguments: Arguments) -> None:
    _write(api.impute(arguments.folder, arguments.file), arguments.out)


def _faults(arguments: Arguments) -> None:
    choice = {"top": arguments.top, "sensors": arguments.sensors}
    _write(api.faults(arguments.folder, arguments.file, **choice), arguments.out)


def _write(table: Any, out: Path | None) -> None:
    from edgenoise.study.results.output import csv_text, write_table

    for note in table.attrs.get("notes", ()):
        print(note, file=sys.stderr)
    if out:
        write_table(table, user_path(out))
    else:
        sys.stdout.buffer.write(csv_text(table).encode())
        sys.stdout.flush()


def _presets(arguments: Arguments) -> None:
    if arguments.name:
        print(api.presets(arguments.name), end="")
        return
    descriptions = api.preset_descriptions()
    width = max(map(len, descriptions))
    print("\n".join(f"{name:{width}}  {text}" for name, text in descriptions.items()))


def _study_and_overrides(words: list[str]) -> tuple[str | None, dict[str, Any]]:
    """The first word is the study, unless it is an override."""
    if words and ("=" not in words[0] or "/" in words[0].partition("=")[0]):
        return words[0], parse_overrides(words[1:])
    return None, parse_overrides(words)


def _parse(argv: Sequence[str]) -> Arguments:
    parser = argparse.ArgumentParser(
        prog="edgenoise",
        description="Find the best graph autoencoder, and the best edge noise to train it with.",
        epilog="Start with: edgenoise run quickstart",
    )
    parser.add_argument("--version", action="version", version=version("edgenoise"))
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(action: Callable[[Arguments], None], text: str) -> argparse.ArgumentParser:
        added = commands.add_parser(action.__name__.lstrip("_"), help=text, description=text)
        added.set_defaults(action=action)
        return added

    run = command(_run, "Run a study, or resume it.")
    train = command(_train, "Train one configuration, or a finished study's winner, without Ray.")
    for each, count in ((run, "+"), (train, "*")):
        each.add_argument(
            "study",
            nargs=count,
            metavar="STUDY KEY=VALUE",
            help="a YAML file, a preset or a result folder, then overrides such as noise.rate=0.1",
        )
        each.add_argument("--out", metavar="DIR", help="the result folder (default: in results/)")
    run.add_argument(
        "--address", metavar="ADDR", help="a cluster's http:// job server, or `auto` on its head"
    )
    run.add_argument("--detach", action="store_true", help="submit the job, and do not wait for it")
    run.add_argument("--dry-run", action="store_true", help="check the study and print its plan")
    report = command(_report, "Write one HTML page about result folders.")
    report.add_argument("folders", metavar="DIR", nargs="+", help="result folders to compare")
    report.add_argument("--out", metavar="FILE", help="the page (default: DIR/report.html)")
    report.add_argument("--export", metavar="DIR", help="also write SVG, PDF, CSV and LaTeX here")
    predict = command(_predict, "Score missing links: source,target,score.")
    embed = command(_embed, "Write node embeddings, or the codes of signals.")
    reconstruct = command(_reconstruct, "Reconstruct signals, or give their errors.")
    impute = command(_impute, "Write a table of signals again, with its gaps filled.")
    faults = command(
        _faults, "List faulty readings, worst first: time,node,reading,expected,score."
    )
    for each in (predict, embed, reconstruct, impute, faults):
        each.add_argument("folder", metavar="DIR", help="a result folder")
        each.add_argument("--out", metavar="FILE", type=Path, help="a .csv or .parquet file")
    choice = predict.add_mutually_exclusive_group()
    choice.add_argument("--top", metavar="K", type=int, help="the K likeliest missing links")
    choice.add_argument("--per-node", metavar="K", type=int, help="each node's K likeliest")
    choice.add_argument("--pairs", metavar="FILE", help="the pairs in an edge list")
    predict.add_argument("--nodes", metavar="A,B|FILE", help="suggest for these nodes only")
    predict.add_argument(
        "--side", choices=["sources", "targets"], default="sources", help="whom to suggest for"
    )
    predict.add_argument("--explain", action="store_true", help="add a probability and the reasons")
    predict.add_argument("--edges", metavar="FILE", help="add these edges first, without training")
    predict.add_argument("--features", metavar="FILE", help="and these nodes' features")
    embed.add_argument("file", metavar="FILE", nargs="?", help="signals, for a Graph-CAE")
    for each in (reconstruct, impute, faults):
        each.add_argument("file", metavar="FILE", help="signals")
    faults.add_argument("--top", metavar="K", type=int, help="the K worst, flagged or not")
    faults.add_argument(
        "--sensors", action="store_true", help="list dead, stuck and biased sensors"
    )
    reconstruct.add_argument(
        "--errors", choices=["sample", "node"], help="give the error of each sample, or each node"
    )
    command(_presets, "List the presets, or print one to edit.").add_argument("name", nargs="?")

    if argv and argv[0] in ("run", "train", "embed"):  # lets arguments follow options
        return commands.choices[argv[0]].parse_intermixed_args(argv[1:])
    return parser.parse_args(argv)
