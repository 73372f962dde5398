"""Runs the benchmarks and prints a Markdown table of each."""

import compileall
import importlib
from pathlib import Path

import click

from benchmarks.harness import REPOSITORY
from benchmarks.report import HEADING, format_row, record

NAMES = sorted(path.stem.removesuffix("_bench") for path in Path(__file__).parent.glob("*_bench.py"))


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
@click.option("--record", "recording", is_flag=True, help="Write the tables and the chart of docs/performance.md.")
def main(names: tuple[str, ...], recording: bool) -> None:
    if names and recording:
        raise click.UsageError("the docs hold one whole run")
    compileall.compile_dir(REPOSITORY / "src", quiet=1)  # as pip did for the peers; an editable install has no bytecode
    results = {}
    for name in names or NAMES:
        click.echo(f"\n{name}\n\n{HEADING}")
        for result in importlib.import_module(f"benchmarks.{name}_bench").measure():
            click.echo(format_row(result))
            results.setdefault(name, []).append(result)
    if recording:
        record(results)


main()
