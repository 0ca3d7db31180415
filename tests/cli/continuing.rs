//! Watching a training run, and going on from one.

use std::process::Command;

use serde_json::Value;

use crate::support::{Lab, list, number, succeeded, text};

fn records(lab: &Lab, run: &str) -> Vec<Value> {
    let lines = lab.text(&format!("{run}/metrics.jsonl"));
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn loss_and_validation_are_written_long_before_the_first_epoch_ends() {
    let lab = Lab::with_data();
    let line = "train --data data --arch mlp:512x4 --batch-size 2 --epochs 1 --out net";
    let mut child = lab.command(line).spawn().unwrap();
    let has_line =
        || std::fs::read(lab.path("net/metrics.jsonl")).is_ok_and(|bytes| bytes.ends_with(b"\n"));
    let has_event = || {
        lab.tree("net/tensorboard")
            .values()
            .any(|bytes| text(bytes).contains("validation_sample_loss"))
    };
    while !(has_line() && has_event()) && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    child.kill().and(child.wait()).unwrap();
    assert!(!lab.path("net/model.safetensors").exists(), "the epoch ended first");
    let first = &records(&lab, "net")[0];
    assert!(
        number(&first["train_loss"]) > 0.0 && number(&first["validation_sample_loss"]) > 0.0,
        "{first}"
    );
    assert!(first["validation_rows"] == 512 && first["validation_loss"].is_null(), "{first}");
}

#[test]
fn asking_for_more_epochs_gives_flags_that_go_on() {
    let lab = Lab::with_data();
    let train = "train --data data --arch mlp:16 --batch-size 128";
    let out = "it's $HOME";
    let run = |epochs| {
        lab.command(&format!("{train} --epochs {epochs}")).args(["--out", out]).output().unwrap()
    };
    succeeded(train, run(1));
    let before = lab.tree(out);
    let refusal = text(&run(3).stderr);
    let flags = refusal.lines().find(|line| line.starts_with("  --from")).expect(&refusal);
    assert!(flags.contains("--epochs 2") && lab.tree(out) == before, "{refusal}");

    let mut shell = Command::new("sh");
    shell.args([
        "-c",
        &format!("\"$0\" {train} --device cpu {flags}"),
        env!("CARGO_BIN_EXE_minolab"),
    ]);
    succeeded(flags, shell.current_dir(lab.path("")).output().unwrap());
    let [first, more] = ["", "-3"].map(|end| lab.read_json(&format!("{out}{end}/summary.json")));
    assert_eq!(more["start"]["validation_loss"], first["best"]["validation_loss"]);
    assert!(number(&more["best"]["validation_loss"]) < number(&more["start"]["validation_loss"]));
    assert!(list(&more["warnings"]).is_empty());
}

#[test]
fn going_on_takes_the_rows_that_one_longer_run_would() {
    let lab = Lab::with_data();
    // With a rate too small to change a weight, a run's mean loss tells which rows it met.
    let total_loss = |flags: &str, out: &str| {
        lab.ok(&format!(
            "train --data data --arch mlp:4 --lr 1e-30 --batch-size 100 {flags} --out {out}"
        ));
        let (mut total, mut before) = (0.0, 0.0);
        for record in records(&lab, out).iter().filter(|record| record["step"] != 0) {
            total += number(&record["train_loss"]) * (number(&record["step"]) - before);
            before = number(&record["step"]);
        }
        total
    };
    let parts = [
        ("--samples-seen 3k", "a"),
        ("--from a --samples-seen 3k", "b"),
        ("--from b --epochs 1", "c"),
    ]
    .map(|(flags, out)| total_loss(flags, out));
    assert!((parts[0] - parts[1]).abs() > 0.01, "{parts:?}");
    let whole = total_loss("--samples-seen 24k", "whole");
    assert!((parts.iter().sum::<f64>() - whole).abs() < 1e-3, "{parts:?} {whole}");
}

#[test]
fn a_run_that_ends_worse_than_its_parent_says_so_and_inspect_names_both() {
    let lab = Lab::with_data();
    lab.ok("train --data data --arch mlp:32 --batch-size 128 --lr 0.02 --out parent");
    lab.ok("generate --teacher lee --player parent --samples 2k --out others");
    assert!(lab.ok("inspect others").contains("played by parent and labelled by lee"));
    let line = "train --data data --data others --from parent --samples-seen 4k --lr 1 --out child";
    for _ in 0..2 {
        assert!(lab.ok(line).contains("Warning: training ended worse than the --from model began"));
    }
    let first = &records(&lab, "child")[0];
    assert!(first["step"] == 0 && number(&first["validation_loss"]) > 0.0, "{first}");

    let words = lab.ok("inspect child");
    for expected in [
        "Trained for 4,000 samples on the dataset data, of 20,000 rows labelled by the teacher dt10 and the dataset others, of 2,000 rows played by parent and labelled by the teacher lee.",
        "Its parent is parent (mlp:32x1), trained on the dataset data",
    ] {
        assert!(words.contains(expected), "{words}");
    }
    assert!(lab.ok("inspect parent").contains("It has no parent"));
    // Names are no part of a run's identity.
    std::fs::rename(lab.path("others"), lab.path("moved")).unwrap();
    assert!(lab.ok(&line.replace("others", "moved")).contains("is already trained"));
}
