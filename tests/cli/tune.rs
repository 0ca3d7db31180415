use crate::support::{Lab, list, number};

const SMALL: &str =
    "tune --height 6 --fitness games --games 8 --population 16 --children 16 --generations 12";

#[test]
fn every_operator_improves_on_random_weights() {
    let lab = Lab::new();
    for (i, flags) in [
        "--initialisation uniform --selection proportional --crossover flat --mutation uniform --replacement steady-state",
        "--initialisation opposition --selection rank --crossover linear --mutation gaussian --replacement elitist",
        "--selection stochastic-universal --crossover blx --replacement generational",
        "--selection tournament --crossover morphological",
    ]
    .iter()
    .enumerate()
    {
        let lines = number(&lab.json(&format!("{SMALL} {flags} --out {i}.json"))["result"]["mean_lines"]);
        let first = number(&lab.read_json(&format!("{i}.json"))["outcome"]["history"][0]["mean"]);
        assert!(lines > 25.0 && lines > 5.0 * first, "{flags}: {first} to {lines}");
    }
}

#[test]
fn the_seed_fixes_the_weights_at_any_thread_count() {
    let lab = Lab::new();
    for (name, flags) in [("a", "--threads 1"), ("b", "--threads 3"), ("c", "--seed 1")] {
        lab.ok(&format!("tune --height 6 --generations 3 --population 8 --children 8 --steps 50 {flags} --out {name}.json"));
    }
    assert_eq!(lab.text("a.json"), lab.text("b.json"));
    assert_ne!(lab.read_json("a.json")["weights"], lab.read_json("c.json")["weights"]);
}

#[test]
fn the_thesis_preset_keeps_genes_positive_and_stops_when_stalled() {
    let lab = Lab::new();
    lab.ok("tune --preset thesis --features thesis15 --reduced --height 7 --out w.json");
    let file = lab.read_json("w.json");
    let weights: Vec<_> = file["weights"].as_object().unwrap().values().map(number).collect();
    assert!(
        weights.len() == 15
            && weights.iter().all(|&weight| weight >= 0.0)
            && (weights.iter().sum::<f64>() - 1.0).abs() < 1e-5
    );
    let means: Vec<_> = list(&file["outcome"]["history"])
        .iter()
        .map(|generation| number(&generation["mean"]))
        .collect();
    assert_eq!(means.windows(51).position(|span| span[50] <= span[0]), Some(means.len() - 51));
    assert!(file["reduced"] == true && file["settings"]["tune"]["population"] == 24);
    assert!(lab.ok("inspect w.json").contains("on the reduced board"));
}

#[test]
fn every_other_optimiser_learns_and_refuses_flags_that_it_would_ignore() {
    let lab = Lab::new();
    for optimizer in ["hill-climbing", "annealing", "beam", "cross-entropy", "cma-es"] {
        let line = format!(
            "tune --optimizer {optimizer} --height 6 --generations 20 --population 16 --steps 60 --out {optimizer}.json"
        );
        // Random weights clear about one line, and dt10 about 90.
        assert!(number(&lab.json(&line)["result"]["mean_lines"]) > 35.0, "{optimizer}");
        lab.fails(&format!("{line} --crossover blx"), 2, "--crossover does nothing");
    }
    lab.fails("tune --temperature 1 --out a.json", 2, "does nothing with --optimizer ga");
}
