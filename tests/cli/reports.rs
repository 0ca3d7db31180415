//! What the reports of `compare` and `run` say, for lines and for points.

use serde_json::{Value, json};

use crate::support::{Lab, files, list, number};

const COMPARE: &str = "compare --batch-size 128 --games 20 --out sweep";
const POINTS: &str = "--objective points --pieces 60";
/// Far more lines than any other figure of a test's sweep, but for its speeds.
const MANY_LINES: f64 = 7e11;

fn lab_with_data(rules: &str) -> Lab {
    let lab = Lab::new();
    lab.ok(&format!("generate --height 6 --samples 4k {rules} --out data"));
    lab
}

/// Runs a sweep of MLPs, and gives what it says once each width's seeds have these means, to ±2%.
fn with_means(lab: &Lab, means: &[(usize, &[f64])]) -> String {
    let widths: Vec<_> = means.iter().map(|own| own.0.to_string()).collect();
    let sweep = format!(
        "{COMPARE} --data data --no-hybrid --samples-seen 256 --hidden-layers 1 --width {} --seeds {}",
        widths.join(","),
        means[0].1.len()
    );
    for (row, (_, means)) in list(&lab.json(&sweep)["rows"]).iter().zip(means) {
        for (seed, &mean) in list(&row["seeds"]).iter().zip(*means) {
            let cell = seed["model"].as_str().unwrap().rsplit_once('/').unwrap().0;
            let file = format!("sweep/{cell}/result.json");
            let mut result = lab.read_json(&file);
            let (alone, ends) = (&mut result["alone"], json!([mean / 1.02, mean * 1.02 + 1e-9]));
            if alone["points_per_piece"].is_null() {
                (alone["mean_lines"], alone["ci95"]) = (mean.into(), ends);
            } else {
                (alone["points_per_piece"], alone["points_ci95"]) = (mean.into(), ends);
                (alone["mean_lines"], alone["at_least"]) = (MANY_LINES.into(), MANY_LINES.into());
                (alone["ci95"], alone["lost_share"]) = (json!([6e11, 8e11]), 0.55.into());
                // As the last release stored it.
                alone.as_object_mut().unwrap().remove("lost_ci95");
            }
            lab.write(&file, result.to_string());
        }
    }
    lab.ok(&sweep)
}

/// The rest of the line that has `words`.
fn after<'a>(text: &'a str, words: &str) -> &'a str {
    let rest = text.split_once(words).unwrap_or_else(|| panic!("{words} is not in {text}")).1;
    rest.lines().next().unwrap()
}

#[test]
fn a_cheaper_network_is_recommended_only_if_shown_to_be_nearly_as_strong() {
    for rules in ["", POINTS] {
        let lab = lab_with_data(rules);
        let steady: [(_, &[f64]); 4] =
            [(3, &[50.0, 50.5]), (4, &[60.0, 60.5]), (5, &[70.0, 70.5]), (6, &[80.0, 80.5])];
        let unsteady: [(_, &[f64]); 2] = [(2, &[0.01, 4.8]), (7, &[100.0, 101.0])];
        let said = with_means(&lab, &[&unsteady[..], &steady].concat());
        assert!(!said.contains("cheapest choice"), "{said}");
        assert!(
            after(&said, "whether these are weaker:").contains("mlp:2x1 at 0.0239× (0 or more)")
        );
        assert!(after(&said, "it would take").contains("about 6 seeds for mlp:2x1"), "{said}");
        let ratio = &lab.read_json("sweep/results.json")["rows"][0]["ratio_to_best"];
        assert_eq!(ratio["ci95"], json!([0.0, null]));
        // For lines, its bar is too long to draw whole.
        let is_cut = lab.text("sweep/report.html").contains("reaches the top or the bottom");
        assert_eq!(is_cut, rules.is_empty());

        let lab = lab_with_data(rules);
        let [weak, close, best] = [70.0, 99.5, 100.0].map(|mean| [mean; 4]);
        let said = with_means(&lab, &[(2, &weak), (3, &close), (4, &close), (5, &best)]);
        assert!(
            after(&said, "The cheapest choice").contains("is mlp:3x1, at 0.99× (0.97 to 1.02)"),
            "{said}"
        );
        assert!(!said.contains("would take"), "{said}");
    }
}

#[test]
fn the_seeds_that_a_sweep_asks_for_are_the_fewest_that_decide() {
    let lab = lab_with_data("");
    let said_with = |count: usize| {
        // Any number of seeds, with one mean and one variance.
        let middle = (count - 1) as f64 / 2.0;
        let spread = ((count * (count + 1)) as f64 / 12.0).sqrt();
        let seed = |seed| 1.0 + 0.08 * (seed as f64 - middle) / spread;
        let [cheap, best] =
            [92.0, 100.0].map(|mean| (0..count).map(|at| mean * seed(at)).collect::<Vec<_>>());
        with_means(&lab, &[(2, &cheap), (3, &best)])
    };
    let said = said_with(2);
    let asked: usize =
        after(&said, "it would take about ").split(' ').next().unwrap().parse().unwrap();
    assert!(asked > 3 && !said_with(asked - 1).contains("cheapest choice"));
    assert!(said_with(asked).contains("cheapest choice"));
}

#[test]
fn each_comparison_has_its_ratios_interval_and_the_verdict_agrees_with_it() {
    let lab = lab_with_data("");
    let means: [(_, &[f64]); 4] =
        [(2, &[0.0, 9.0]), (3, &[0.0, 0.0]), (4, &[95.0, 97.0]), (5, &[99.0, 101.0])];
    let said = with_means(&lab, &means);
    let rows = &lab.read_json("sweep/results.json")["rows"];
    for (row, verdict, significant) in
        [(0, "Significantly weaker:", true), (2, "are weaker:", false)]
    {
        let (ratio, arch) = (&rows[row]["ratio_to_best"], rows[row]["arch"].as_str().unwrap());
        let shown = after(after(&said, verdict), &format!("{arch} at "));
        let high: f64 = after(shown, " to ").split(')').next().unwrap().parse().unwrap();
        assert!((high / number(&ratio["ci95"][1]) - 1.0).abs() < 0.01, "{shown}");
        assert!((high < 1.0) == significant && ratio["significant"] == significant, "{ratio}");
    }
    assert!(after(&said, "Significantly weaker:").contains("mlp:3x1 at 0 lines (0 to "), "{said}");
}

#[test]
fn networks_that_score_nothing_have_no_winner() {
    for (rules, words) in
        [("", "No network clears any lines"), (POINTS, "No network scores any points")]
    {
        let said = with_means(&lab_with_data(rules), &[(2, &[0.0; 2]), (3, &[0.0; 2])]);
        assert!(said.contains(words) && !said.contains("highest"), "{said}");
        assert!(said.contains("the mean is 0 with 2 wide and 3 wide"), "{said}");
    }
}

#[test]
fn a_warning_names_the_winner_first() {
    let means: Vec<_> = (2..11).map(|width| [width as f64]).collect();
    let means: Vec<_> = (2..).zip(means.iter().map(|own| &own[..])).collect();
    let said = with_means(&lab_with_data(""), &means);
    let warning = after(&said, "Failed to optimise: ");
    assert!(warning.starts_with("mlp:10x1 (") && warning.contains("and 3 more"), "{said}");
    assert!(said.contains("the highest mean is with 10 wide, the most that was tried:"), "{said}");
}

#[test]
fn every_axis_gets_a_sentence_that_names_its_values() {
    let axes = [
        ("--hidden-layers 1,2 --width 4", "For mlp 4 wide,", ["1 hidden layer", "2 hidden layers"]),
        ("--hidden-layers 1 --width 4,6", "For mlp of 1 hidden layer,", ["4 wide", "6 wide"]),
        ("--hidden-layers 2 --total-neurons 4,8", "For mlp of 2", ["4 neurons", "8 neurons"]),
        ("--arch mlp:4,2 mlp:4,3", "For mlp of 2 hidden layers,", ["4,2 wide", "4,3 wide"]),
        ("--arch mlp:4 mlp:6x2", "of each depth,", ["mlp:4x1", "mlp:6x2"]),
        ("--family mlp:4,cnn:2 --hidden-layers 1", "of each family,", ["mlp:4x1", "cnn:2x1"]),
        ("--vary arch=mlp:4,cnn:2", "For the networks,", ["mlp:4x1", "cnn:2x1"]),
        ("--arch mlp:4 --input steps,cells", "For mlp:4x1,", ["steps", "cells"]),
        ("--arch mlp:4 --head policy,afterstate", "For mlp:4x1", ["policy", "afterstate"]),
        ("--arch mlp:4 --samples-seen 256,512", "For mlp:4x1,", ["256 samples", "512 samples"]),
        ("--arch mlp:4 --train-seconds 0.1,0.2", "For mlp:4x1,", ["0.100 s", "0.200 s"]),
        ("--arch mlp:4 --vary epochs=1,2", "For mlp:4x1,", ["1 epoch", "2 epochs"]),
        ("--arch mlp:4 --train-rows 300,600", "For mlp:4x1,", ["300 rows", "600 rows"]),
        ("--arch mlp:4 --vary lr=0.01,0.02", "For mlp:4x1,", ["lr=0.01", "lr=0.02"]),
        ("--arch mlp:4 --vary labels=soft,hard", "For mlp:4x1,", ["labels=soft", "labels=hard"]),
        (
            "--arch mlp:4 --top-p 0.5 --min-p 0.1",
            "As a hybrid, mlp:4x1",
            ["top-p=0.5", "min-p=0.1"],
        ),
    ];
    for (rules, seeds, step) in [("", 1, 1), (POINTS, 2, 3)] {
        let lab = lab_with_data(rules);
        for (flags, subject, values) in axes.into_iter().step_by(step) {
            let hybrid = if flags.contains("top-p") { "" } else { "--no-hybrid" };
            let said =
                lab.ok(&format!("{COMPARE} --data data --seeds {seeds} {hybrid} {flags} --force"));
            let sentence = after(&said, subject);
            assert!(values.iter().all(|value| sentence.contains(value)), "{flags}: {said}");
            assert!(lab.text("sweep/report.html").contains(sentence) && !said.contains("peaks"));
        }
    }
}

#[test]
fn a_sweep_asks_only_for_the_control_that_it_lacks() {
    let lab = lab_with_data("");
    let said = |flags: &str| {
        lab.ok(&format!("{COMPARE} --data data --no-hybrid --samples-seen 256 --seeds 1 {flags}"))
    };
    assert!(!said("--arch mlp:4 resmlp:4").contains("control"));
    assert!(said("--arch columns:4").contains("As a control, add mlp with --input columns,"));
    let complete = said("--arch mlp:4 --input columns");
    assert!(complete.contains("The control is mlp") && !complete.contains("As a control"));
    assert!(said("--arch cnn:2").contains("As a control, add mlp with --input cells,"));
}

/// Each column of a CSV file whose cells hold no comma, under its heading.
fn columns(text: &str) -> Vec<(&str, Vec<&str>)> {
    let rows: Vec<Vec<_>> = text.lines().map(|line| line.split(',').collect()).collect();
    assert!(rows.iter().all(|row| row.len() == rows[0].len()), "{text}");
    let column =
        |(index, &heading)| (heading, rows[1..].iter().map(|row: &Vec<_>| row[index]).collect());
    rows[0].iter().enumerate().map(column).collect()
}

#[test]
fn every_csv_column_has_one_unit_and_the_share_lost_has_an_interval() {
    let lab = lab_with_data(POINTS);
    let said = with_means(&lab, &[(2, &[40.0, 42.0]), (3, &[50.0, 52.0])]);
    // Wilson's interval for 22 of 40 games.
    assert!(
        after(&said, "mlp:3x1 is best").contains("It loses 55.0% (39.8% to 69.3%) of its games"),
        "{said}"
    );
    lab.ok(&format!(
        "{COMPARE} --data data --arch mlp:4x2 --samples-seen 256,512 --seeds 1 --top-p 0.5,0.9"
    ));

    let tables = files(&lab.path("sweep"))
        .into_iter()
        .filter(|path| path.extension().is_some_and(|kind| kind == "csv"));
    let tables: Vec<_> = tables.map(|path| path.to_str().unwrap().to_owned()).collect();
    assert!(tables.len() > 8, "{tables:?}");
    for path in tables {
        assert!(!path.rsplit('/').next().unwrap().contains("lines"), "{path}");
        for (heading, cells) in columns(&lab.text(&path).replace("agreement, %", "agreement")) {
            let filled: Vec<_> = cells.iter().filter(|cell| !cell.is_empty()).collect();
            let numbers: Vec<f64> = filled.iter().filter_map(|cell| cell.parse().ok()).collect();
            assert!(numbers.is_empty() || numbers.len() == filled.len(), "{path}: {heading}");
            let is_lines = numbers.iter().any(|&own| own > MANY_LINES / 100.0);
            assert!(
                !is_lines && !heading.contains("lines") && !heading.contains("at_least"),
                "{path}: {heading}"
            );
        }
    }
    let (csv, results) = (lab.text("sweep/results.csv"), lab.read_json("sweep/results.json"));
    for (heading, row, pointer) in [
        ("points_per_piece", 0, "/points_per_piece"),
        ("points_ci95_high", 1, "/points_ci95/1"),
        ("lost_ci95_low", 0, "/lost_ci95/0"),
        ("ratio_ci95_high", 0, "/ratio_to_best/ci95/1"),
        ("top_p_0.9_lost_ci95_high", 2, "/hybrids/1/lost_ci95/1"),
    ] {
        let cells = columns(&csv).into_iter().find(|own| own.0 == heading).unwrap().1;
        let stored = results["rows"][row].pointer(pointer).and_then(Value::as_f64);
        assert_eq!(Some(cells[row].parse().unwrap()), stored, "{heading}");
    }
}

#[test]
fn a_run_gives_measured_figures_with_their_intervals_and_rules() {
    let lab = Lab::new();
    let settings = "height = 8\ntop_p_sweep = [0.5]\n[tune]\ngenerations = 3\npopulation = 8\ngames = 4\n\
        [generate]\nsamples = '6k'\n[train]\narch = 'mlp:16'\nbatch_size = 64\n\
        [improve]\nbackups = '2k'\narch = 'mlp:8'\nreviews = 1\n[eval]\ngames = 30";
    lab.write("tiny.toml", settings);
    for (aim, rules, moves) in
        [("lines", "", 15.0..24.0), ("points", "--objective points --pieces 60 --hold", 25.0..48.0)]
    {
        let summary = lab.json(&format!("run --config tiny.toml {rules} --out {aim}"));
        let page = lab.text(&format!("{aim}/report.html"));
        let opening = &page[..page.find("<figure>").unwrap()];
        let gain = opening.rsplit("The hybrid ").next().unwrap();
        let gain = gain.split(" the heuristic's").next().unwrap();
        assert!(gain.contains("× (") && gain.ends_with(')'), "{opening}");
        assert_eq!(after(opening, "Rules: 10×8").contains("hold"), aim == "points");
        let offered: f64 =
            after(&page, "positions offer ").split(' ').next().unwrap().parse().unwrap();
        assert!(moves.contains(&offered), "{offered}");
        for own in ["lines", "points"] {
            assert_eq!(
                lab.path(&format!("{aim}/plots/{own}-against-top-p.svg")).exists(),
                own == aim
            );
        }
        assert_eq!(summary["network"]["lost_ci95"].is_array(), aim == "points");
    }
}
