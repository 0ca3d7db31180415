//! What a sweep may claim of its networks.

use crate::support::{Lab, list, number};

const COMPARE: &str = "compare --data data --batch-size 128 --no-hybrid --out sweep";

#[test]
fn one_seed_supports_no_claim() {
    let lab = Lab::with_data();
    let sweep = format!("{COMPARE} --arch mlp:1 mlp:64 --lr 0.02 --games 2000");
    let text = lab.ok(&format!("{sweep} --seeds 1"));
    assert!(text.contains("One seed supports no claim") && !text.contains("ignificantly weaker"));
    let ratio = &lab.read_json("sweep/results.json")["rows"][0]["ratio_to_best"];
    assert!(number(&ratio["ci95"][1]) < 0.5 && ratio["significant"] == false, "{ratio}");
    assert!(lab.ok(&format!("{sweep} --seeds 3")).contains("Significantly weaker: mlp:1x1"));
}

#[test]
fn networks_with_only_a_bound_are_drawn_and_not_ranked() {
    let lab = Lab::new();
    lab.ok("generate --height 10 --samples 10k --out data");
    let networks = "--family mlp:16 --hidden-layers 1,2 --input patterns --head afterstate";
    let text = lab.ok(&format!("{COMPARE} {networks} --epochs 2 --seeds 2 --moves 1k"));
    assert!(text.contains("Too few games to rank") && !text.contains("is best"), "{text}");
    assert!(lab.read_json("sweep/results.json")["best"].is_null());
    assert!(lab.text("sweep/report.html").contains("An arrowhead marks a lower bound"));
    assert_eq!(lab.text("sweep/plots/strength-against-depth.csv").matches("mlp 16").count(), 2);
}

#[test]
fn cost_is_that_of_a_whole_move() {
    let lab = Lab::with_data();
    let heads = "--arch mlp:8 --head policy,afterstate --samples-seen 1k --seeds 1 --games 5";
    let results = lab.json(&format!("{COMPARE} {heads}"));
    let costs: Vec<_> =
        list(&results["rows"]).iter().map(|row| number(&row["multiply_adds"])).collect();
    // A policy for 6 rows has 198 inputs, and a move has up to 34 placements.
    assert!(costs[0] == f64::from(198 * 8 + 8 * 40) && costs[1] > 5.0 * costs[0], "{costs:?}");
}

#[test]
fn advice_to_use_a_residual_family_goes_only_to_a_plain_one() {
    let lab = Lab::with_data();
    for (arch, advised) in [("resmlp:4x3", false), ("mlp:4x3", true)] {
        let flags = "--lr 1e-7 --epochs 1 --seeds 1 --games 5 --force";
        let text = lab.ok(&format!("{COMPARE} --arch {arch} {flags}"));
        assert!(
            text.contains("Failed to optimise") && text.contains("resmlp and resnet") == advised
        );
    }
}
