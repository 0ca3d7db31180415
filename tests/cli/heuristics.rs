//! The heuristics that people know, and weights files as they type them.

use crate::support::{Lab, list, number};

/// The figures, with their 95% half-widths, are from another engine.
#[test]
fn lee_and_el_tetris_clear_their_known_lines() {
    let lab = Lab::new();
    for (flags, expected, margin) in [
        ("lee --height 10 --games 4000", 108.0, 2.0),
        ("lee --height 20 --games 1000", 593.0, 13.0),
        ("el-tetris --height 10 --games 200", 3020.0, 160.0),
    ] {
        let result = &lab.json(&format!("eval {flags}"))["results"][0];
        let [low, high] = [0, 1].map(|end| number(&result["ci95"][end]));
        assert!(low < expected + margin && expected - margin < high, "{flags}: {result}");
    }
}

#[test]
fn the_new_features_count_what_they_name() {
    let lab = Lab::new();
    lab.write("board.txt", "#........./#.#......./###....###");
    let found = lab.json("suggest --agent lee --board board.txt --piece I");
    let clearing = list(&found["placements"]).iter().find(|each| each["lines"] == 1).unwrap();
    assert_eq!(
        clearing["features"],
        serde_json::json!({ "aggregate_height": 3.0, "rows_cleared": 1.0, "holes": 0.0, "bumpiness": 4.0 })
    );
}

#[test]
fn they_teach_rerank_and_tune() {
    let lab = Lab::new();
    lab.write("a,b.json", r#"{"weights": {"holes": -4, "bumpiness": -1, "deep_pits": -2}}"#);
    for (out, teacher) in ["lee", "el-tetris", "a,b.json"].iter().enumerate() {
        lab.ok(&format!("generate --teacher {teacher} --height 6 --samples 500 --out {out}"));
        let line = format!(
            "eval {teacher} policy,rerank={teacher},top-p=100% --data {out} --height 6 --games 1"
        );
        let found = lab.json(&line);
        assert!(list(&found["results"]).iter().all(|each| each["agreement"] == 1.0), "{found}");
    }
    let tuned = lab.json(
        "tune --features lee --height 5 --generations 6 --population 2e1 --steps 40 --out lee.json",
    );
    let weights = &lab.read_json("lee.json")["weights"];
    assert!(
        weights.as_object().unwrap().len() == 4 && number(&weights["holes"]) < 0.0,
        "{weights}"
    );
    assert!(number(&tuned["result"]["mean_lines"]) > 4.0, "{tuned}");
}

#[test]
fn every_command_passes_on_a_files_warnings() {
    let lab = Lab::new();
    lab.write("w.json", r#"{"features": "thesis11", "Reduced": true, "weights": {"holes": -1}}"#);
    for line in [
        "eval w.json --games 1",
        "eval lee --dealer worst --adversary w.json --height 5 --games 1",
        "suggest --agent policy,rerank=w.json --piece T",
        "inspect w.json",
        "generate --teacher w.json --samples 10 --out data",
        "improve --heuristic w.json --height 4 --arch mlp:2 --backups 64 --reviews 1 --out risk",
    ] {
        let log = lab.ok(line);
        assert!(
            log.contains("w.json: the key \"Reduced\" is unknown")
                && log.contains("signs look reversed"),
            "{line}: {log}"
        );
    }
}
