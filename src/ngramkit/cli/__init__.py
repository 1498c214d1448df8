"""The `ngramkit` command. Commands import the library late, so that `--help` is quick."""

import gc
import os
import signal
import sys
import warnings
from pathlib import Path
from typing import Any

import click

from ngramkit import __version__
from ngramkit.cli import apps, demo, lmplz, models, query, scores, study, words
from ngramkit.errors import NgramkitError, OptionError, quoted


class _Commands(click.Group):
    """Turns each failure that input can cause into one message and an exit status."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()
        except OptionError as error:
            raise click.UsageError(str(error)) from error
        except NgramkitError as error:
            raise click.ClickException(str(error)) from error
        except BrokenPipeError:
            _discard_output()
            raise click.exceptions.Exit(0) from None
        except OSError as error:
            _discard_output()
            name = f"{quoted(error.filename)}: " if isinstance(error.filename, str) else ""
            raise click.ClickException(f"{name}{error.strerror or error}.") from error
        except MemoryError as error:
            raise click.ClickException(
                "out of memory. In training, a smaller --memory may help."
            ) from error
        return result


def _discard_output() -> None:
    """Keep Python from failing again as it flushes standard output on the way out."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


@click.group(
    cls=_Commands,
    commands=[
        *(demo.demo, models.train, models.convert, models.info, scores.score, scores.perplexity),
        *(words.predict, words.generate, study.count, study.explain, study.compare),
        *(models.prune, models.mix, scores.filter_command, lmplz.lmplz, query.query),
        *(apps.decode, apps.correct, apps.rescore),
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(__version__)
def ngramkit() -> None:
    """Train n-gram language models and score text with them.

    Text is UTF-8 with one sentence a line, plain or compressed. Try `ngramkit demo`.
    """


def main() -> None:
    warnings.showwarning = lambda message, *_, **__: click.echo(f"Warning: {message}", err=True)
    for number in signal.Signals:  # clean up as after Ctrl-C, unless run under nohup
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # the caller closed it
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # unused, and its idle threads spin
    gc.set_threshold(200_000)  # importing Numba makes many objects, and none is garbage
    try:
        ngramkit(prog_name="ngramkit")
    finally:
        gc.freeze()  # spare the interpreter a last collection
