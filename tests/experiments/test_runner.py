import json
import re
import shutil
import subprocess
import sys

import pytest
from filelock import FileLock

from headspan.training.trainer import Trainer
from support import EXAMPLES

PARSERS = """\
selector-epochs = 1
settings = { epochs = 6, batch-size = 25, lr = 0.01, encoder-lr = 0.005, span-size = 24, arc-size = 24, dropout = 0 }

[studies.parsers]
treebanks = ["sample"]
measures = ["f1", "jp-f1", "marks-f1", "marks-macro-f1", "uas", "mbr-f1", "precision"]
breakdowns = ["arcs", "marks"]
conditions.guided = { heads = "selector" }
"""
FINDERS = """\
import os, signal
from pathlib import Path
from headspan.heads import LEFTMOST

class Fails:
    def mark(self, trees):
        raise ValueError("The dog barks")
    def notes(self):
        return []

class Crashes(Fails):
    def mark(self, trees):
        os._exit(7)

class KillsTheStudyOnce(Fails):
    def mark(self, trees):
        if (fuse := Path(__file__).with_name("fuse")).exists():
            fuse.unlink()
            os.kill(os.getppid(), signal.SIGKILL)
            signal.pause()
        return LEFTMOST.mark(trees)
"""


def make_heads_study(*sources):
    conditions = "\n".join(f'conditions.c{number}.heads = "{source}"' for number, source in enumerate(sources))
    return f'selector-epochs = 1\n[studies.heads]\ntask = "heads"\ntreebanks = ["sample"]\n{conditions}'


def find_row(report, *start):
    rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in report.splitlines())
    return next(row[len(start) :] for row in rows if row[: len(start)] == list(start))


def test_parser_metrics_match_the_scoring_commands(cli, recipe, data, tiny, tmp_path):
    file, out = recipe(PARSERS), tmp_path / "out"
    file.write_text(file.read_text() + 'marks = "english"\n')
    assert cli("study", file, "--data", data, "--out", out, *tiny).status == 0

    gold, (directory,) = data / "sample/test.mrg", out.glob("predictions/*guided*")
    score = json.loads(cli("score", gold, directory / "test.mrg", "--by-mark", "english", "--json").out)
    heads = "--heads", directory / "test.conllu", "--reference", data / "sample/test.conllu"
    expected = [
        score["f1"],
        json.loads(cli("jp-evalb", gold, directory / "test.mrg", "--json").out)["all"]["f1"],
        score["by_mark"]["pooled"],
        score["by_mark"]["macro"],
        json.loads(cli("analyze", gold, *heads, "--json").out)["attachment"][1]["uas"],
        json.loads(cli("score", gold, directory / "test.mbr.mrg", "--json").out)["f1"],
        score["precision"],
    ]
    report = (out / "report.md").read_text("utf-8")
    dev_count = str(len((data / "sample/dev.mrg").read_text().splitlines()))
    assert find_row(report, "sample", "dev") == [dev_count, dev_count]  # the training file is a copy of dev
    assert list(map(float, find_row(report, "sample", "guided", "1")[1:])) == pytest.approx(expected, abs=0.006)
    assert 0 < score["f1"] < 100
    assert float(find_row(report, ".")[0]) == pytest.approx(score["by_mark"]["marks"]["."]["f1"], abs=0.06)

    stored = "".join(record.read_text("utf-8") for record in out.glob("cells/*"))
    assert re.search(r"\b(dog|garden|planted)\b|/tmp|pytest", stored) is None
    assert [model.parent.parent.name.split(".")[1] for model in out.glob("work/*/model/*.safetensors")] == ["selector"]
    assert (out / "predictions/.gitignore").read_text() == "*\n"


def test_interrupted_study_resumes_to_the_same_report(cli, recipe, data, tiny, tmp_path, monkeypatch):
    shutil.copy(EXAMPLES / "widest.py", tmp_path)
    file = recipe(PARSERS.replace('selector"', 'widest.py:Widest"').replace("epochs = 6", "epochs = 3"))
    arguments, compute, steps = ("study", file, "--data", data, *tiny), Trainer.compute_gradients, []
    cli(*arguments, "--out", tmp_path / "whole")

    def compute_or_stop(trainer, sentences, step):
        steps.append(step)
        if len(steps) == trainer.batches.steps_per_epoch + 2:
            raise KeyboardInterrupt
        return compute(trainer, sentences, step)

    monkeypatch.setattr(Trainer, "compute_gradients", compute_or_stop)
    assert cli(*arguments, "--out", tmp_path / "stopped").status != 0
    assert cli(*arguments, "--out", tmp_path / "stopped", "--keep-models").status == 0
    assert steps.count(0) == 1
    assert (tmp_path / "stopped/report.html").read_bytes() == (tmp_path / "whole/report.html").read_bytes()
    assert len(list(tmp_path.glob("stopped/work/*/model/model.safetensors"))) == 1


def test_skip_checkpoints_writes_no_checkpoint(cli, recipe, data, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("headspan.training.trainer.save_checkpoint", None)
    overrides = "--set", "epochs=1", "--set", "skip-checkpoints=true"
    assert cli("study", recipe(PARSERS), "--data", data, "--out", tmp_path / "out", *tiny, *overrides).status == 0


def test_a_killed_study_leaves_no_worker_and_repeats_no_cell(cli, recipe, data, tmp_path):
    (tmp_path / "finders.py").write_text(FINDERS)
    (tmp_path / "fuse").touch()
    arguments = ["study", recipe(make_heads_study("collins", "finders.py:KillsTheStudyOnce", "right")), "--data", data]
    command = [sys.executable, "-m", "headspan", *arguments, "--out", tmp_path / "killed"]
    # The pipes close only when the worker has ended too.
    assert subprocess.run(command, capture_output=True, timeout=120).returncode == -9

    err = cli(*arguments, "--out", tmp_path / "killed", "--jobs", 0).err
    assert re.findall(r"heads\.(c\d)", err) == ["c1", "c2"]
    cli(*arguments, "--out", tmp_path / "whole", "--jobs", 0)
    assert (tmp_path / "killed/report.md").read_bytes() == (tmp_path / "whole/report.md").read_bytes()
    assert cli(*arguments, "--out", tmp_path / "whole").err == ""


def test_failures_and_crashes_are_reported_and_other_cells_continue(cli, recipe, data, tmp_path):
    (tmp_path / "finders.py").write_text(FINDERS)
    file, out = recipe(make_heads_study("finders.py:Crashes", "finders.py:Fails", "modcollins")), tmp_path / "out"
    status, summary, err = cli("study", file, "--data", data, "--out", out, "--jobs", 2)
    assert status == 1
    assert "1 done, 2 failed" in summary
    assert "its process crashed" in err
    assert "ValueError('The dog barks')" in err
    assert "Traceback" not in err
    report = (out / "report.md").read_text("utf-8")
    assert [find_row(report, "sample", f"c{number}")[:2] for number in range(3)] == [
        ["failed", ""],
        ["failed", ""],
        ["no need", "100.00"],
    ]
    assert not any("dog" in record.read_text() for record in out.glob("cells/*"))
    listing = cli("study", file, "--data", data, "--out", out, "--dry-run").out
    assert listing.split()[:3] == ["Cell", "Task", "Status"]
    assert "2 of 3 cells would run" in listing


def test_selector_is_shared_and_retrained_only_when_required(cli, recipe, data, tiny, tmp_path):
    def run_study(*sources):
        err = cli("study", recipe(make_heads_study(*sources)), "--data", data, "--out", tmp_path / "out", *tiny).err
        return re.findall(r"(selector|c\d)\.\S+ (done|failed)", err)

    assert run_study("selector") == [("selector", "done"), ("c0", "done")]
    shutil.rmtree(tmp_path / "out/work")
    assert run_study("selector") == []
    assert run_study("selector", "lookup") == [("selector", "done"), ("c1", "done")]
    (data / "sample/train.conllu").write_text("1\tHello\t_\t_\t_\t_\t0\troot\t_\t_\n")
    assert run_study("selector") == [("selector", "failed"), ("c0", "failed")]


def test_work_directory_is_locked(cli, recipe, data, tmp_path):
    with FileLock(tmp_path / "work/.lock"):
        options = "--data", data, "--out", tmp_path / "out", "--work", tmp_path / "work"
        assert "another study is running" in cli("study", recipe(make_heads_study("left")), *options).err
