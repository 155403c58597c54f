"""Export a trained English model, with the temperature and the threshold that are best on dev."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import headspan
from headspan.models import read_config
from headspan.models.config import write_config
from headspan.parsing import evaluate
from headspan.reports import Table
from headspan.scoring import Score, load_parameters
from headspan.scoring.calibration import compute_calibration_error
from headspan.training import export
from headspan.training.checkpoints import RunDirectory
from headspan.trees import read_entries

TEMPERATURES = (1.0, 1.2, 1.4, 1.6, 1.8, 2.0)
THRESHOLDS = (0.35, 0.4, 0.45, 0.5)
PARAMETERS = "nk"
MAX_F1_LOSS = 0.15
"""How much dev F1 a model may lose against its source, in exchange for its new layers."""


def select_model(run_directory: RunDirectory) -> Path:
    """Return the directory of the run's best epoch. Raise `SystemExit` if that loses more than `MAX_F1_LOSS`."""
    record = run_directory.read_record()
    if not record or not record.result:
        raise SystemExit(f"{run_directory.path} has no finished run")
    if record.result.epoch:
        return run_directory.path
    print(f"No epoch reached the source model, so this exports {run_directory.rejected}")
    gold, parameters = read_entries(record.settings["dev"]), load_parameters(record.settings["params"])
    f1 = evaluate(headspan.load(run_directory.rejected), gold, parameters).all.f1
    if f1 < record.result.f1 - MAX_F1_LOSS:
        raise SystemExit(f"its dev F1 is {f1:.2f}, against the source's {record.result.f1:.2f}: change the recipe")
    return run_directory.rejected


def calibrate_model(directory: Path, dev_file: Path) -> Table:
    """Store in a model the temperature with the least calibration error, and then the threshold with the best F1.

    Args:
        directory: The model directory.
        dev_file: The dev trees.

    Returns:
        The scores of each pair of values that was tried.
    """
    config, gold, parameters = read_config(directory), list(read_entries(dev_file)), load_parameters(PARAMETERS)
    model, rows = headspan.load(directory).model, []

    def score_choice(temperature: float, threshold: float) -> tuple[float, float]:
        model.config = config.model_copy(update={"temperature": temperature, "threshold": threshold})
        parses = headspan.Parser(model).parse_tokens_many(entry.words for entry in gold)
        trees, score = [parse.tree for parse in parses], Score(parameters)
        for entry, tree in zip(gold, trees, strict=True):
            score.add(entry, tree)
        error = compute_calibration_error(
            zip((entry.tree for entry in gold), trees, strict=True), parameters.deleted_labels
        )
        rows.append([temperature, threshold, score.all.f1, f"{error:.4f}"])
        return error, score.all.f1

    temperature = min(TEMPERATURES, key=lambda value: score_choice(value, config.threshold)[0])
    threshold = max(THRESHOLDS, key=lambda value: score_choice(temperature, value)[1])
    write_config(directory, config.model_copy(update={"temperature": temperature, "threshold": threshold}))
    return Table(["Temperature", "Threshold", "Dev F1", "Calibration error"], rows)


def export_model(run: Path, data: Path, out: Path) -> None:
    """Export and calibrate the model of `run`, with the output of `prepare.py` in `data`. `out` appears only whole."""
    source = select_model(RunDirectory(run))
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=out.parent) as name:
        staged, is_adapter = Path(name, out.name), read_config(source).adapter is not None
        calibration, dev = read_entries(data / "masc.mrg"), read_entries(data / "dev.mrg")
        print(export(source, staged, calibration=calibration, dev=dev, params=PARAMETERS, keep_adapter=is_adapter))
        print(calibrate_model(staged, data / "dev.mrg"))
        staged.rename(out)


if __name__ == "__main__":
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("run", type=Path, help="the output directory of `headspan train`")
    argument_parser.add_argument("data", type=Path, help="the output directory of prepare.py")
    argument_parser.add_argument("--out", type=Path, required=True, help="a directory that does not exist")
    export_model(**vars(argument_parser.parse_args()))
