"""The commands as functions, against the command itself."""

import inspect
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import python_flags
from conftest import BINARY

import minolab

TUNE = dict(height=6, generations=4, population=8, children=8, steps=30)
TRAIN = dict(arch="mlp:16", epochs=3, batch_size=256)
IMPROVE = dict(height=6, arch="mlp:16,8", backups="6k", reviews=3)


def words(flags):
    return [word for key, own in flags.items() for word in (f"--{key.replace('_', '-')}", own)]


def test_the_keywords_are_the_flags():
    assert python_flags.STUB.read_text() == python_flags.stub(), "run scripts/python_flags.py"
    for name in python_flags.FUNCTIONS:
        command = [BINARY, "eval" if name == "evaluate" else name, "-h"]
        text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        flags = set(re.findall(r"^ {2,6}(?:-\w, )?--([\w-]+)", text, re.M)) - {"help", "json"}
        keywords = inspect.signature(getattr(minolab, name)).parameters
        assert len(flags) > 10 and flags <= {key.strip("_").replace("_", "-") for key in keywords}


def test_a_wrong_keyword_or_value_is_named(data, tmp_path):
    for flags, error, message in [
        ({"epoch": 1}, TypeError, "'epoch'. Did you mean 'epochs'"),
        ({"weightdecay": 0}, TypeError, "Did you mean 'weight_decay'"),
        ({"learning_rate": 0.1}, TypeError, "Did you mean 'lr'"),
        ({"epochs": 1.5}, TypeError, "epochs must be a whole number"),
        ({"epochs": True}, TypeError, "epochs must be a whole number"),
        ({"epochs": [1, 2]}, TypeError, "epochs must be a whole number"),
        ({"arch": object()}, TypeError, "minolab.torch.Family"),
        ({"labels": "firm"}, ValueError, "soft"),
        ({"lr": -1}, ValueError, "above 0"),
        ({"device": "cuda"}, ValueError, "the devices are"),
        ({"on_metrics": 3}, TypeError, "callable"),
    ]:
        with pytest.raises(error, match=message):
            minolab.train(data, out=tmp_path / "run", **flags)
    assert not (tmp_path / "run").exists()


def test_each_function_writes_the_commands_files(cli, tmp_path):
    ours, theirs = tmp_path / "python", tmp_path / "command"
    tuned = minolab.tune(out=ours / "w.json", seed=3, **TUNE)
    cli("tune", "--out", theirs / "w.json", "--seed", 3, *words(TUNE))
    data = minolab.generate(tuned.agent, samples=8e3, height=6, out=ours / "data")
    flags = ["--samples", "8k", "--height", 6, "--out", theirs / "data"]
    cli("generate", "--teacher", ours / "w.json", *flags)
    run = minolab.train(data, mirror=True, out=ours / "a", **TRAIN)
    printed = cli(
        "train", "--data", data.path, "--mirror", "on", "--out", theirs / "a", *words(TRAIN)
    )
    minolab.train([data], from_=run, epochs=1, out=ours / "b")
    cli("train", "--data", data.path, "--from", run.path, "--epochs", 1, "--out", theirs / "b")
    minolab.improve(out=ours / "risk", **IMPROVE)
    cli("improve", "--out", theirs / "risk", *words(IMPROVE))
    found = minolab.autopsy(run, moves="100k", judge="dt10", out=ours / "why")
    cli("autopsy", run.path, "--moves", "100k", "--judge", "dt10", "--out", theirs / "why")
    game = minolab.watch(run.agent, gif=ours / "a.gif", moves=5)
    cli("watch", run.path, "--gif", theirs / "a.gif", "--moves", 5)
    sweep = minolab.compare(
        data, hidden_layers=range(1, 3), width=4, seeds=1, games=5, out=ours / "s"
    )
    flags = ["--hidden-layers", "1,2", "--width", 4, "--seeds", 1, "--games", 5]
    cli("compare", "--data", data.path, "--out", theirs / "s", *flags)

    kinds = (
        "*.safetensors",
        "*.parquet",
        "*.gif",
        "*.jsonl",
        "w.json",
        "manifest.json",
        "identity.json",
    )
    files = [path.relative_to(theirs) for kind in kinds for path in theirs.rglob(kind)]
    assert len(files) > 25
    for name in files:
        assert (ours / name).read_bytes() == (theirs / name).read_bytes(), name

    assert run.summary["validation_agreement"] == printed["validation_agreement"]
    assert sweep.rows == json.loads((ours / "s/results.json").read_text())["rows"]
    assert pd.DataFrame(sweep.rows).hidden_layers.tolist() == [1, 2]
    assert pd.DataFrame(run.metrics).step.iloc[-1] == run.summary["steps"]
    assert pd.DataFrame(tuned.metrics).step.tolist() == [1, 2, 3, 4]
    assert pd.DataFrame(found.rows).share.sum() == pytest.approx(1)
    results = minolab.evaluate([sweep.best.agent, "dt10"], games=50)
    assert pd.DataFrame(results).mean_lines.is_monotonic_increasing
    assert results[1].ratio_to_first["significant"]
    for shown in (sweep, sweep.report, found):
        assert re.match(r'<iframe .*srcdoc="&lt;!doctype', shown._repr_html_(), re.I)
    assert "data:image/gif;base64,R0lGOD" in game._repr_html_()


def test_results_outlast_a_change_of_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = minolab.generate(samples="4k", height=6, out="data")
    sweep = minolab.compare(data, seeds=1, games=5, out="sweep", **TRAIN)
    monkeypatch.chdir(tmp_path / "data")
    assert len(next(data.batches(batch_size=9))) == 9 and sweep.report.exists()
    assert minolab.train(data, from_=sweep.best, epochs=1, out="more").summary["start"]


def test_boards_print_and_draw():
    picture = minolab.show([[1, 3, 0, 0, 0, 0, 0, 0, 0, 0]] * 2, [0, 2], height=4)
    assert repr(picture).splitlines()[::4] == ["piece I     piece T   ", "##........  ##........"]
    assert picture._repr_html_().count('fill="#aaaeba"') == 6


@pytest.mark.parametrize("command", ["tune", "train", "improve"])
def test_on_metrics_gets_each_record_and_a_stopped_run_goes_on(data, tmp_path, command):
    flags = {"tune": TUNE, "train": TRAIN | {"data": data}, "improve": IMPROVE}[command]

    def call(name, on_metrics):
        return getattr(minolab, command)(out=tmp_path / name, on_metrics=on_metrics, **flags)

    records, own = [], KeyError("mine")
    whole = call("whole", records.append)
    assert records == whole.metrics and len(records) > 2 and not whole.stopped

    def raising(error):
        def on_metrics(record):
            raise error

        return on_metrics

    stopped = call("parts", raising(minolab.Stop()))
    assert stopped.stopped and stopped.metrics == records[:1]
    assert minolab.evaluate(stopped.agent, 6, games=3).games == 3
    with pytest.raises(KeyError) as caught:
        call("parts", raising(own))
    assert caught.value is own
    rest = []
    resumed = call("parts", rest.append)
    assert rest == records[2:] and resumed.metrics == records
    assert list(resumed.agent._names.files.values()) == list(whole.agent._names.files.values())


def test_on_metrics_stops_or_fails_one_cell_of_a_sweep(data, tmp_path):
    def on_metrics(record):
        if record["arch"] == "mlp:5x1":
            raise minolab.Stop
        if record["arch"] == "mlp:6x1":
            raise KeyError("mine")

    flags = dict(hidden_layers=1, width=[4, 5, 6], seeds=1, games=5, no_hybrid=True)
    with pytest.warns(RuntimeWarning, match="(?s)mlp:6x1.*in on_metrics"):
        sweep = minolab.compare(data, out=tmp_path, on_metrics=on_metrics, **flags)
    assert [row.samples_seen for row in sweep.rows] == [4 * 7168, 7168]
    assert "Stopped by on_metrics: mlp:5x1 (after 7,168 samples)" in str(sweep)


def test_vary_takes_datasets_and_models(data, tmp_path):
    other = minolab.generate(
        "lee", samples="4k", height=7, overflow="clear-first", out=tmp_path / "b"
    )
    parent = minolab.train(data, out=tmp_path / "pa,rent", **TRAIN)
    vary = {"data": [other, [other, data]], "from_": [None, parent], "mirror": [True]}
    sweep = minolab.compare(vary=vary, samples_seen=1024, seeds=1, games=5, out=tmp_path / "s")
    table = pd.DataFrame(sweep.rows)
    assert table["data"].tolist() == ["b", "b", *[f"b+{data.name}"] * 2]
    assert table["from"].tolist() == ["none", "pa,rent"] * 2 and set(table.arch) == {"mlp:16x1"}
    assert table.test_loss[1] < table.test_loss[0] and set(table.mirror) == {"on"}


def test_the_package_trains_on_wgpu_as_the_command_does(cli, data, tmp_path):
    try:
        run = minolab.train(data, device="wgpu", out=tmp_path / "a", **TRAIN)
    except RuntimeError as error:
        if "MINOLAB_REQUIRE_WGPU" in os.environ:
            raise
        pytest.skip(str(error))
    cli("train", "--data", data, "--device", "wgpu", "--out", tmp_path / "b", *words(TRAIN))
    assert re.match("wgpu|gpu", run.summary["device"])
    assert len({(tmp_path / name / "model.safetensors").read_bytes() for name in "ab"}) == 1


def test_a_function_is_a_teacher_a_player_a_judge_and_half_of_a_hybrid(tmp_path):
    bcts, network = minolab.Agent("bcts"), minolab.Agent("policy")
    teacher = minolab.Agent.from_function(lambda *rows: bcts(*rows), name="mine", height=6)
    for name, flags in {"f": (teacher, network.score), "n": ("bcts", "policy")}.items():
        minolab.generate(flags[0], player=flags[1], samples="2k", height=6, out=tmp_path / name)
    ours, theirs = (pd.read_parquet(tmp_path / name / "train") for name in "fn")
    assert len(ours) == 1800 and ours.action.equals(theirs.action)

    def low_and_whole(boards):
        heights = np.frexp(boards.astype(float))[1]
        cells = np.unpackbits(boards.view(np.uint8), axis=1).sum(axis=1)
        return 8.0 * cells - 9.0 * heights.sum(axis=1) - abs(np.diff(heights)).sum(axis=1)

    def lines(agent):
        return minolab.evaluate(agent, 6, games=100).mean_lines

    assert lines(low_and_whole) > 20 * lines("random")
    assert lines(network.hybrid(low_and_whole, top_p=1)) == lines(low_and_whole)
    assert lines(network.hybrid(teacher)) == lines("policy,rerank=bcts")
    proposer = minolab.Agent.from_function(network.score)
    assert lines(proposer.hybrid(teacher)) == lines("policy,rerank=bcts")
    found = minolab.autopsy(teacher, judge=low_and_whole, moves="50k", out=tmp_path / "why")
    assert found.summary["judge"] == "low_and_whole" and found.result.rules["height"] == 6
    assert minolab.watch(teacher, moves=3).moves == 3
    flags = dict(arch="mlp:8", epochs=1, seeds=1, games=5, out=tmp_path / "sweep")
    sweep = minolab.compare(tmp_path / "f", rerank=teacher, **flags)
    assert sweep.summary["reranker"]["agent"] == "mine"


def test_agents_with_one_name_are_never_taken_for_each_other(data, tmp_path):
    def agent(name, revision=None):
        inner = minolab.Agent(name)
        return minolab.Agent.from_function(inner.score, "tuned", height=6, revision=revision)

    def lines(*agents, **flags):
        return [own.mean_lines for own in minolab.evaluate(list(agents), 6, games=20, **flags)]

    expected = lines("lee", "bcts", "tuned")
    assert lines(agent("lee"), agent("bcts"), "tuned") == expected
    assert [lines(agent(name), out=tmp_path / "kept")[0] for name in ("lee", "bcts")] == expected[
        :2
    ]
    minolab.generate(agent("lee", 1), samples="1k", out=tmp_path / "data")
    minolab.generate(agent("lee", 1), samples="1k", out=tmp_path / "data")
    with pytest.raises(RuntimeError, match="other settings"):
        minolab.generate(agent("bcts"), samples="1k", out=tmp_path / "data")

    runs = [
        minolab.train(data, seed=seed, force=True, out=tmp_path / "run", **TRAIN) for seed in (1, 2)
    ]
    first, second, named = lines(runs[0].agent, runs[1].agent, tmp_path / "run")
    assert first != second == named


def test_the_package_holds_the_command_and_imports_no_framework():
    command = Path(sys.executable).with_name("minolab")
    done = subprocess.run(
        [command, "eval", "bcts", "--height", "3"], capture_output=True, text=True
    )
    assert done.returncode == 2 and "Usage" not in done.stdout and "--height" in done.stderr
    assert (
        b"policy-20" in subprocess.run([command, "agents"], capture_output=True, check=True).stdout
    )
    others = {"torch", "mlflow", "optuna", "dask", "pandas", "IPython"}
    program = f"import sys, minolab; print({others} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"set()"


@pytest.mark.skipif(os.name != "posix", reason="it needs a terminal")
def test_a_terminal_shows_progress():
    import pty

    reader, writer = pty.openpty()
    program = "import minolab; minolab.evaluate('bcts', seconds=1, method='play')"
    subprocess.run([sys.executable, "-W", "ignore", "-c", program], stderr=writer, check=True)
    shown = os.read(reader, 1 << 16).decode()
    assert re.search(r"\r\x1b\[K\w+ \[[= ]{12}\] \d", shown) and shown.endswith("\r\x1b[K")
