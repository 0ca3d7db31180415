//! `--force` removes what minolab wrote, and nothing else.

use std::{collections::BTreeMap, fs, path::PathBuf};

use crate::support::Lab;

const GENERATE: &str = "generate --teacher dt10 --height 6 --samples 2k";
const TRAIN: &str = "train --data data --arch mlp:4 --epochs 1";
const COMPARE: &str =
    "compare --data data --arch mlp:4 --epochs 1 --seeds 1 --games 20 --top-p 0.9 --min-p 0.1";
const TINY_RUN: &str = "height = 4\ntop_p_sweep = [0.5]\ntune = { generations = 1, population = 4, steps = 10 }\n\
    generate.samples = 500\ntrain.arch = 'mlp:4'\nimprove = { backups = 64, arch = 'mlp:4', reviews = 1 }\n\
    eval = { method = 'play', precision = '50%' }";
const TUNED: &str = include_str!("../../models/tuned.json");

/// Puts a file of the user's in every folder below `out`, and the files `alike`, whose names are
/// like ours. Returns them by their paths from `out`.
fn add_users_files(lab: &Lab, alike: &[&str]) -> BTreeMap<PathBuf, Vec<u8>> {
    let beside = lab.tree("out").into_keys().map(|path| path.with_file_name("notes.txt"));
    let mine: BTreeMap<_, _> =
        beside.chain(alike.iter().map(PathBuf::from)).map(|path| (path, TUNED.into())).collect();
    for (path, bytes) in &mine {
        let path = lab.path("out").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    mine
}

/// Runs `line` and replaces it with another seed, then with another command. Each time the user's
/// files must survive, and in the end nothing of `line`'s may be left.
fn spares(lab: &Lab, line: &str, alike: &[&str]) {
    let other = if line == GENERATE { TRAIN } else { GENERATE };
    lab.ok(&format!("{other} --out other"));
    lab.ok(&format!("{line} --out out"));
    let mine = add_users_files(lab, alike);
    let replaced = lab.tree("out");
    for first_release in [false, true] {
        for (path, bytes) in &replaced {
            let path = lab.path("out").join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, bytes).unwrap();
        }
        if first_release {
            lab.as_first_release("out");
        } else {
            lab.ok(&format!("{line} --seed 1 --force --out out"));
        }
        lab.ok(&format!("{other} --force --out out"));
        let mut left = lab.tree("out");
        for (path, bytes) in &mine {
            assert!(left.remove(path).as_ref() == Some(bytes), "{path:?} is lost");
        }
        assert_eq!(left.len(), lab.tree("other").len(), "{:?}", left.keys());
        fs::remove_dir_all(lab.path("out")).unwrap();
    }
}

#[test]
fn generate_spares_users_files() {
    let alike = ["train/00002.parquet", "train/old/00000.parquet", "parts/train-00009.json"];
    spares(&Lab::with_data(), GENERATE, &alike);
}

#[test]
fn train_spares_users_files() {
    spares(&Lab::with_data(), TRAIN, &["tensorboard/events.out.tfevents.1700000000.laptop"]);
}

#[test]
fn compare_spares_users_files() {
    spares(&Lab::with_data(), COMPARE, &["plots/weights.svg", "cells/mine/result.json"]);
}

#[test]
fn run_spares_users_files() {
    let lab = Lab::new();
    lab.write("tiny.toml", TINY_RUN);
    spares(&lab, "run --config tiny.toml", &["measurements/mine.json", "plots/mine.csv"]);
}

#[test]
fn a_users_file_is_never_written_over() {
    let lab = Lab::with_data();
    lab.ok(&format!("{GENERATE} --out out"));
    add_users_files(&lab, &["train/00002.parquet", "summary.json"]);
    fs::create_dir(lab.path("theirs")).unwrap();
    lab.write("theirs/identity.json", "{}");
    let before = lab.tree("");
    for (line, expected) in [
        ("generate --height 6 --samples 9k --out out", "holds train/00002.parquet, which may not"),
        ("train --data data --out out", "holds summary.json, which may not"),
        ("generate --out theirs", "nothing shows which files are minolab's"),
    ] {
        lab.fails(&format!("{line} --force"), 1, expected);
    }
    assert!(lab.tree("") == before);
}

#[test]
fn bad_inputs_are_refused_before_anything_is_removed() {
    let lab = Lab::with_data();
    lab.ok(&format!("{TRAIN} --out out"));
    lab.write("unfit.toml", "[train]\nfrom = 'policy'\narch = 'mlp:4'");
    let manifest = lab.text("data/manifest.json");
    lab.write("data/manifest.json", manifest.replace("\"height\": 6", "\"height\": 5"));
    let before = lab.tree("out");
    for command in ["train", "improve", "compare"] {
        // The first is read as a user's own files, and the second through its manifest.
        for data in ["data/train", "data"] {
            let line = format!("{command} --data {data} --height 5 --force --out out");
            lab.fails(&line, 1, "00000.parquet: row ");
        }
    }
    lab.fails("run --config unfit.toml --force --out out", 2, "cannot start");
    lab.write("from.toml", "[train]\nfrom = 'out'\narch = 'mlp:4'");
    lab.fails("run --config from.toml --force --out out", 1, "this command reads");
    lab.fails("export out --onnx out/model.safetensors --force", 1, "this command reads");
    assert!(lab.tree("out") == before);
}

#[test]
fn tune_removes_what_a_kill_left_half_written() {
    let lab = Lab::new();
    lab.write(".unfinished-a1B2c3", "{");
    lab.ok("tune --height 5 --population 4 --generations 1 --steps 20 --out weights.json");
    assert_eq!(lab.tree("").into_keys().collect::<Vec<_>>(), [PathBuf::from("weights.json")]);
}
