use crate::support::{Lab, TINY_RUN, number};

#[test]
fn run_does_every_stage_and_its_saved_settings_replay() {
    let lab = Lab::new();
    lab.write("tiny.toml", TINY_RUN);
    let summary = lab.json("run --config tiny.toml --seed 3 --out first");
    let lines = |agent: &str| number(&summary[agent]["mean_lines"]);
    assert!(
        lines("heuristic") > 30.0
            && lines("network") > 1.0
            && lines("hybrid") > 0.7 * lines("heuristic")
            && lines("champion") > 3.0,
        "{summary}"
    );
    assert!(number(&summary["validation_agreement"]) > 0.45);
    assert_eq!(lab.read_json("first/summary.json")["hybrid"], summary["hybrid"]);
    for plot in [
        "evolution",
        "weights",
        "learning-curves",
        "champion-progress",
        "lines-against-top-p",
        "strength-against-cost",
        "game-lengths",
    ] {
        assert!(
            lab.text("first/report.html").contains(&lab.text(&format!("first/plots/{plot}.svg"))),
            "{plot}"
        );
    }

    let replayed = lab.json("run --config first/config.toml --out second");
    assert_eq!(replayed["champion"]["mean_lines"], summary["champion"]["mean_lines"]);
    assert!(
        lab.read("first/network/model.safetensors") == lab.read("second/network/model.safetensors")
    );
    assert_eq!(lab.json("run --config tiny.toml --seed 3 --out first"), summary);
    lab.fails("run --config tiny.toml --out first", 1, "seed was 3, now 0");
}

#[cfg(feature = "burn")]
#[test]
fn bench_times_and_checks_every_stage() {
    use crate::support::list;

    let results = Lab::new().json("bench --scale 0.01 --threads 2");
    let mut names: Vec<_> =
        list(&results["results"]).iter().map(|timing| timing["name"].as_str().unwrap()).collect();
    names.dedup();
    assert_eq!(
        names,
        [
            "bcts",
            "bcts, scalar twin",
            "dellacherie",
            "thesis",
            "risk network mlp:128,32",
            "eval",
            "tune",
            "generate",
            "improve",
            "train mlp:256x2",
            "train cnn:32x2",
            "steps mlp:256x2",
            "steps cnn:32x2",
            "backups, preset cpu",
            "backups, preset gpu",
            "moves champion-10",
            "moves mlp:256x2",
            "moves cnn:32x2"
        ]
    );
}

#[test]
fn completions_know_the_flags() {
    assert!(Lab::new().ok("completions bash").contains("--hidden-layers"));
}
