//! Results that are kept on disk: pooling them, and never taking one for another agent's.

use std::fs;

use crate::support::{Lab, TINY_RUN, list, number, timeless};

const GOOD: &str = include_str!("../../models/tuned.json");
const POOR: &str = r#"{"weights": {"landing_height": -1}}"#;

#[test]
fn seeds_pool_resume_and_spread_over_shards() {
    let lab = Lab::new();
    for (number_of, flags) in ["--games 40", "--audit --moves 400k"].into_iter().enumerate() {
        let eval = format!("eval lee bcts --height 6 {flags} --seed 5 --seeds 3");
        let whole = lab.json(&eval);
        let kept = format!("{eval} --out {number_of}");
        assert_eq!(lab.json(&format!("{kept} --shard 1/2"))["pending"], 3);
        let last = lab.json(&format!("{kept} --shard 2/2"));
        assert_eq!(timeless(last.clone()), timeless(whole.clone()));
        assert_eq!(lab.json(&kept), last, "nothing is measured again, so even the speeds are kept");
        assert_eq!(lab.read_json(&format!("{number_of}/results.json"))["results"], last["results"]);

        let pooled = &whole["results"][1];
        let alone = lab.json(&format!("eval bcts --height 6 {flags} --seed 7"));
        assert_eq!(pooled["seeds"][2]["ci95"], alone["results"][0]["ci95"]);
        let moves: f64 = list(&pooled["seeds"]).iter().map(|seed| number(&seed["moves"])).sum();
        assert!(pooled["moves"] == moves && pooled["ratio_to_first"]["significant"] == true);
    }
    lab.fails("eval lee --height 6 --games 41 --out 0", 1, "games was 40, now 41");
    lab.fails("eval lee --shard 0/2", 2, "--out");
    lab.fails("inspect 0", 1, "it holds measurements");
}

#[test]
fn eval_measures_an_agent_again_once_its_file_has_changed() {
    let lab = Lab::new();
    let [good, poor] = [GOOD, POOR].map(|weights| {
        lab.write("best.json", weights);
        let found = lab.json("eval best.json --height 6 --games 50 --seeds 2 --out kept");
        number(&found["results"][0]["mean_lines"])
    });
    assert!(good > 3.0 * poor, "{good} and {poor}");
}

#[test]
fn a_replaced_model_does_not_keep_its_figures() {
    let lab = Lab::with_data();
    let sweep = "compare --data data --arch mlp:32 --batch-size 64 --lr 0.02 --seeds 1 --games 50 --out sweep";
    let before = lab.json(sweep)["rows"][0].clone();
    let train = "train --data data --arch mlp:32 --samples-seen 1 --out untrained";
    lab.ok(train);
    let trained =
        lab.path("sweep/cells/mlp-32x1-heights-holes-policy-seed-0/lr-2e-2/model.safetensors");
    let (good, poor) = (fs::read(&trained).unwrap(), lab.read("untrained/model.safetensors"));
    fs::write(&trained, poor).unwrap();
    let after = lab.json(sweep)["rows"][0].clone();
    for key in ["mean_lines", "test_agreement"] {
        assert!(number(&after[key]) < number(&before[key]) / 2.0, "{after}");
    }

    lab.write("untrained/model.safetensors", &good);
    lab.fails(train, 1, "is not the model that this run trained");
    assert_eq!(lab.read("untrained/model.safetensors"), good);
    lab.fails("inspect sweep", 1, "it holds a sweep");
    lab.fails("eval sweep", 1, "it holds a sweep");
}

#[test]
fn force_replaces_the_stage_of_a_run_whose_input_has_changed() {
    let lab = Lab::new();
    lab.write("run.toml", TINY_RUN.replace("[improve]", "[improve]\nheuristic = 'mine.json'"));
    lab.write("mine.json", GOOD);
    let before = lab.json("run --config run.toml --out run");
    lab.write("mine.json", POOR);
    lab.fails("run --config run.toml --out run", 1, "add --force");
    let after = lab.json("run --config run.toml --out run --force");
    assert!(after["network"] == before["network"]);
    assert_ne!(after["champion"]["mean_lines"], before["champion"]["mean_lines"]);
    lab.fails("tune --out mine.json", 1, "weights that `tune` did not write");
}
