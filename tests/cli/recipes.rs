//! The optimiser, the labels and the other settings of a step.

use crate::support::{Lab, number};

const TRAIN: &str = "train --data data --arch mlp:24x3 --epochs 1 --batch-size 128";

#[test]
fn each_setting_of_the_recipe_changes_what_is_learnt() {
    let lab = Lab::with_data();
    let loss = |flags: &str| {
        number(&lab.json(&format!("{TRAIN} {flags} --force --out net"))["best"]["validation_loss"])
    };
    let usual = loss("");
    assert_eq!(
        loss("--optimizer muon --warmup 3% --adam-betas 0.9,0.99 --decay matrices --averaging 0"),
        usual
    );
    for flags in [
        "--optimizer adamw",
        "--warmup 0.5",
        "--adam-betas 0.5,0.99",
        "--adam-betas 0.9,0.5",
        "--momentum 0.5",
        "--averaging 0.1",
        "--decay all",
        "--labels soft",
    ] {
        assert_ne!(loss(flags), usual, "{flags}");
    }
    // An average that moves all the way at each step is the weights themselves.
    assert!((loss("--averaging 1") - usual).abs() < 1e-5);
}

#[test]
fn a_setting_that_is_wrong_or_would_do_nothing_is_refused() {
    let lab = Lab::with_data();
    for (flags, cause) in [
        ("--warmup 1.5", "--warmup"),
        ("--adam-betas 0.9", "two numbers"),
        ("--adam-betas 0.9,1", "--adam-betas"),
        ("--adam-betas nan,0.9", "--adam-betas"),
        ("--averaging 2", "--averaging"),
        ("--decay 0.1", "matrices"),
        ("--optimizer sgd --adam-betas 0.9,0.9", "does nothing"),
        ("--optimizer adamw --momentum 0.5", "--adam-betas"),
    ] {
        lab.fails(&format!("{TRAIN} {flags} --out net"), 2, cause);
    }
}

#[test]
fn results_name_the_optimiser_and_the_rate() {
    let lab = Lab::with_data();
    let improve = "improve --height 5 --arch mlp:16,8 --backups 2k --reviews 1";
    for (line, optimizer, rate) in [
        (format!("{TRAIN} --out a"), "muon", 0.021),
        (format!("{TRAIN} --optimizer adamw --out b"), "adamw", 0.0089),
        (format!("{improve} --lr 0.003 --optimizer muon --out c"), "muon", 0.003),
    ] {
        // The second time, it has already been trained.
        for _ in 0..2 {
            let trained = lab.json(&line);
            assert!(trained["optimizer"] == optimizer && trained["lr"] == rate, "{trained}");
        }
    }
}

#[test]
fn the_default_recipe_trains_a_deep_mlp_better_than_adamw_does() {
    let lab = Lab::with_data();
    let agreement = |flags: &str| {
        let line = format!("train --data data --arch mlp:32x8 --batch-size 256 {flags} --force");
        number(&lab.json(&format!("{line} --out net"))["validation_agreement"])
    };
    let [usual, adamw] = ["", "--optimizer adamw"].map(agreement);
    assert!(usual > adamw + 0.05, "{usual} against {adamw}");
}

#[test]
fn a_sweep_varies_them() {
    let lab = Lab::with_data();
    let sweep = "compare --data data --arch mlp:8x2 --epochs 1 --seeds 1 --games 5 --no-hybrid";
    let axes = "--vary adam-betas=0.9,0.99,0.5,0.9 --vary averaging=0,0.1 --warmup 20%";
    let results = lab.json(&format!("{sweep} {axes} --out sweep"));
    let rows = results["rows"].as_array().unwrap();
    let mut losses: Vec<_> =
        rows.iter().map(|row| row["seeds"][0]["validation_loss"].to_string()).collect();
    losses.sort();
    losses.dedup();
    assert_eq!(losses.len(), 4, "{results}");
    assert!(lab.text("sweep/results.csv").contains("\"0.5,0.9\""));
}
