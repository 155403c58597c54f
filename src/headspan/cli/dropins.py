"""`headspan evalb`, `evalb-spmrl` and `jp-evalb`.

The three scorers take their originals' flags. Their order matters, so `getopt` parses them instead of Typer.
"""

import json
import logging
from dataclasses import replace
from datetime import datetime
from getopt import GetoptError, gnu_getopt
from typing import Annotated

from typer import Argument, Context, Exit, Option

from headspan.cli.options import AsJson, Encoding
from headspan.errors import UsageError
from headspan.files import DEFAULT_ENCODING, STANDARD_STREAM, open_output
from headspan.scoring import Parameters, load_parameters
from headspan.scoring.dropins import Evalb, EvalbReport, JpEvalb, Spmrl, TooManyErrorsError, load_legacy_parameters
from headspan.scoring.dropins.reports import HEADER

logger = logging.getLogger(__name__)

SETTINGS = {"ignore_unknown_options": True, "help_option_names": ["--help"]}  # -h is among EVALB's own flags

Arguments = Annotated[list[str], Argument(metavar="FLAGS GOLD TEST", help="Files with one tree a line.")]


def evalb(
    context: Context, arguments: Arguments, as_json: AsJson = False, encoding: Encoding = DEFAULT_ENCODING
) -> None:
    """EVALB, with its flags, report and numbers.

    \b
    -p FILE  a parameter file, or collins, nk or spmrl
    -c N     the cutoff length of the second summary
    -e N     the errors to tolerate
    """
    parameters, _, files = _parse_flags(context, arguments, "", encoding)
    report = _run_scorer(Evalb(parameters), files, encoding, as_json)
    _write_report(report, report.format_summary(), as_json)


def evalb_spmrl(
    context: Context, arguments: Arguments, as_json: AsJson = False, encoding: Encoding = DEFAULT_ENCODING
) -> None:
    """EVALB_SPMRL, with its flags, report and numbers.

    \b
    -p, -c, -e  as for evalb
    -X          charge for sentences that were not parsed
    -K N        stop after N lines
    -L, -l      one summary line, for all sentences or for the short ones
    -V          name the files in the summary
    """
    parameters, flags, files = _parse_flags(context, arguments, "XK:LlV", encoding)
    max_lines = _parse_count("-K", flags["-K"]) if "-K" in flags else None
    report = _run_scorer(
        Spmrl(parameters, charge_unparsed="-X" in flags, max_lines=max_lines), files, encoding, as_json
    )
    if flags.keys() & {"-L", "-l"} and not as_json:
        logger.warning("as in the original, Prec shows recall and Rec shows precision")
        summary = report.format_compact_summary(files[1], short="-l" in flags)
    else:
        summary = report.format_summary(f"Summary: {files[0]}\tvs\t{files[1]}" if "-V" in flags else "Summary")
    _write_report(report, summary, as_json)


def jp_evalb(
    gold: Annotated[str, Argument(help="One tree a line.")],
    test: Annotated[str, Argument(help="The same text, possibly split into different sentences or words.")],
    params: Annotated[str | None, Argument(metavar="[FILE.prm]", help="Labels to remove or to treat as equal.")] = None,
    legacy: Annotated[bool, Option("-evalb", help="Approximate EVALB. Without a file, use collins.")] = False,
    as_json: AsJson = False,
    encoding: Encoding = DEFAULT_ENCODING,
) -> None:
    """JP-EVALB, with its flags, report and numbers."""
    start_time = datetime.now()
    scorer = JpEvalb(load_legacy_parameters(params, encoding) if params or legacy else None, legacy=legacy)
    report = scorer.score_files(gold, test, encoding)
    _write_report(report, f"{report.format_summary()}{datetime.now()}\n", as_json, preamble=f"{start_time}\n")


def _parse_flags(
    context: Context, arguments: list[str], extra_flags: str, encoding: str
) -> tuple[Parameters, dict[str, str], list[str]]:
    try:
        flags, files = gnu_getopt(arguments, f"hdDc:e:p:{extra_flags}")
    except GetoptError as error:
        raise UsageError(f"{error}; see --help") from None
    parameters = Parameters(name="none")
    for flag, value in flags:
        if flag == "-h":
            print(context.get_help())
            raise Exit
        if flag == "-p":
            parameters = load_parameters(value, encoding=encoding, earlier=parameters, lenient=True)
        elif flag == "-c":
            parameters = replace(parameters, cutoff_length=_parse_count(flag, value))
        elif flag == "-e":
            parameters = replace(parameters, max_errors=_parse_count(flag, value))
        elif flag in ("-d", "-D"):
            logger.warning("%s has no effect: there are no debugging listings", flag)
    if len(files) != 2:
        raise UsageError(f"expected two files, gold and test, but got {len(files)}")
    return parameters, dict(flags), files


def _parse_count(flag: str, value: str) -> int:
    if not value.isdecimal():
        raise UsageError(f"{flag} expects a non-negative integer, but got {value!r}")
    return int(value)


def _run_scorer(scorer: Evalb, files: list[str], encoding: str, as_json: bool) -> EvalbReport:
    try:
        return scorer.score_files(files[0], files[1], encoding)
    except TooManyErrorsError:
        _write_report(scorer.report, None, as_json)
        raise


def _write_report(report: EvalbReport, summary: str | None, as_json: bool, preamble: str = "") -> None:
    """Print the report to standard output. `summary` is None for a run that was aborted, which has only rows."""
    for quirk, count in (+report.quirks).items():
        logger.warning("as in the original, %s (%s in all)", quirk, f"{count:,}")
    with open_output(STANDARD_STREAM) as stream:
        if as_json:
            content = report.to_dict() | ({"all": None, "cutoff": None} if summary is None else {})
            stream.write(json.dumps(content) + "\n")
        else:
            stream.writelines([preamble, HEADER, report.format_rows(), summary or ""])
