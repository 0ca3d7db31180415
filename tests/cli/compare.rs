use std::fs;

use crate::support::{Lab, list, number, timeless};

const COMPARE: &str = "compare --data data --epochs 2 --batch-size 256 --games 60";

#[test]
fn shards_and_devices_together_equal_one_run() {
    let lab = Lab::with_data();
    let sweep =
        format!("{COMPARE} --hidden-layers 1,2 --width 24 --seeds 2 --top-p 0.5,0.99 --min-p 0.01");
    let whole = lab.json(&format!("{sweep} --out whole"));
    assert_eq!(lab.json(&format!("{sweep} --shard 1/2 --out parts"))["pending"], 2);
    lab.ok(&format!("{sweep} --shard 0/2 --device cpu,cpu --out parts"));
    assert_eq!(
        timeless(lab.read_json("parts/results.json")),
        timeless(lab.read_json("whole/results.json"))
    );

    let row = &whole["rows"][1];
    assert!(
        row["arch"] == "mlp:24x2" && row["hidden_layers"] == 2 && list(&row["seeds"]).len() == 2
    );
    assert_eq!(row["parameters"], 199 * 24 + 25 * 24 + 25 * 40);
    assert!(
        number(&row["hybrids"][0]["mean_candidates"])
            < number(&row["hybrids"][1]["mean_candidates"])
    );
    assert!(number(&row["hybrids"][1]["mean_lines"]) > number(&row["mean_lines"]));
    assert_eq!(lab.text("whole/results.csv").lines().count(), 3);
    let page = lab.text("whole/report.html");
    for plot in [
        "strength-against-depth",
        "learning-curves",
        "strength-against-cost",
        "lines-against-top-p",
        "candidates-against-top-p",
        "validation-curves",
        "game-lengths",
    ] {
        assert!(
            page.contains(&lab.text(&format!("whole/plots/{plot}.svg")))
                && lab.text(&format!("whole/plots/{plot}.csv")).lines().count() > 2,
            "{plot}"
        );
    }
    assert!(!page.contains("against min-p"), "one value of min-p makes no plot");
    assert!(!page.contains("src=") && !page.contains("href="));
}

#[test]
fn a_failed_cell_loses_nothing_and_only_it_is_tried_again() {
    let lab = Lab::with_data();
    let sweep = format!("{COMPARE} --arch mlp:8,mlp:8,4,cnn:2x1 --seeds 1 --lr 1e30,0.01,1e-7 --epochs 2 --out sweep").replacen("--epochs 2", "", 1);
    lab.ok(&format!("{sweep} --shard 0/3"));
    // A file where the cell's training folder belongs.
    let cell = "sweep/cells/mlp-8-4-heights-holes-policy-seed-0";
    fs::create_dir(lab.path(cell)).unwrap();
    ["lr-1e-2", "lr-1e-7"].iter().for_each(|name| lab.write(&format!("{cell}/{name}"), ""));
    lab.fails(&sweep, 1, "1 cells failed");
    let results = lab.read_json("sweep/results.json");
    assert!(
        list(&results["rows"]).len() == 2 && results["rows"][0]["seeds"][0]["lr"] == 0.01,
        "{results}"
    );
    assert!(lab.text("sweep/report.html").contains("Failed: mlp:8,4"));

    fs::remove_dir_all(lab.path(cell)).unwrap();
    assert!(lab.ok(&sweep).contains("skipping 2 finished cells of 3"));
    assert_eq!(list(&lab.read_json("sweep/results.json")["rows"]).len(), 3);
}

#[test]
fn totals_are_held_fixed_across_depths() {
    let lab = Lab::with_data();
    let column = |flags: &str, key: &str| -> Vec<_> {
        list(
            &lab.json(&format!(
                "{COMPARE} --hidden-layers 1,3 --seeds 1 {flags} --force --out sweep"
            ))["rows"],
        )
        .iter()
        .map(|row| row[key].clone())
        .collect()
    };
    assert_eq!(column("--total-neurons 24", "arch"), ["mlp:24x1", "mlp:8x3"]);
    assert!(
        column("--total-parameters 8k", "parameters")
            .iter()
            .all(|count| (number(count) - 8000.0).abs() < 200.0)
    );
}
