//! `autopsy`, and training on what it finds.

use minolab::game::{Board, Overflow, Piece, Placement, Rules};

use crate::support::{Lab, list, number, timeless};

const AUTOPSY: &str = "autopsy lee --height 8 --moves 300k --deaths 64 --judge dt10,depth=1";

#[test]
fn it_gives_shares_and_games_that_can_be_replayed() {
    let lab = Lab::new();
    let found = lab.json(&format!("{AUTOPSY} --out why"));
    let kinds = list(&found["kinds"]);
    let total: f64 = kinds.iter().map(|kind| number(&kind["share"])).sum();
    assert!(kinds.len() > 2 && (total - 1.0).abs() < 1e-9, "{found}");
    let rules = Rules::new(8, Overflow::FitFirst).unwrap();
    for kind in kinds {
        let (share, turn) = (number(&kind["share"]), &kind["turning_point"]);
        assert!(number(&kind["ci95"][0]) < share && share < number(&kind["ci95"][1]));
        let board =
            |ply: f64| kind["example"][ply as usize].as_str().unwrap().parse::<Board>().unwrap();
        let (ply, played) = (number(&turn["ply"]), &turn["played"]);
        let placement =
            Placement::new(number(&played["rotation"]) as _, number(&played["column"]) as _);
        let piece: Piece = turn["piece"].as_str().unwrap().parse().unwrap();
        let landing = rules.land(&board(ply), piece, placement.unwrap()).unwrap();
        assert_eq!(landing.board, board(ply + 1.0));
        assert!(board(0.0).height() <= 4 && board(0.0).holes() == [0; 10]);
        assert!(
            turn["better"].is_null() || number(&turn["better"]["score"]) > number(&played["score"])
        );
    }

    assert!(lab.ok(&format!("{AUTOPSY} --out why")).contains("already holds this autopsy"));
    assert_eq!(timeless(lab.json(&format!("{AUTOPSY} --threads 3 --out again"))), timeless(found));
    assert_eq!(lab.read("why/deaths.parquet"), lab.read("again/deaths.parquet"));
    let agreement = lab.json("eval dt10,depth=1 --data why --split train --games 1");
    assert_eq!(agreement["results"][0]["agreement"], 1.0);
}

#[test]
fn it_retraces_an_estimate_of_eval() {
    let (lab, flags) = (Lab::new(), "bcts --height 7 --moves 200k --seed 5");
    let traced = lab.json(&format!("autopsy {flags} --retrace --deaths 16 --out why"));
    let measured = lab.json(&format!("eval {flags} --method splitting"));
    assert_eq!(traced["result"]["ci95"], measured["results"][0]["ci95"]);
}

#[test]
fn an_agents_name_stays_text_in_the_report() {
    let lab = Lab::new();
    std::fs::create_dir(lab.path("<")).unwrap();
    lab.write("</script>.json", r#"{"weights": {"holes": -1, "landing_height": -1}}"#);
    lab.ok("autopsy </script>.json --height 5 --moves 20k --deaths 16 --out why");
    let page = lab.text("why/report.html");
    assert!(page.contains(r"\u003c/script>.json") && page.matches("</script>").count() == 2);
}

#[test]
fn hard_cases_are_trained_on_and_are_part_of_the_run() {
    let lab = Lab::new();
    lab.ok(&format!("{AUTOPSY} --out why"));
    let improve = "improve --arch mlp:16 --backups 4k --reviews 1";
    for (out, flags) in [("plain", "--height 8"), ("hard", "--hard-cases why")] {
        lab.ok(&format!("{improve} {flags} --out {out}"));
    }
    assert_ne!(lab.text("plain/metrics.jsonl"), lab.text("hard/metrics.jsonl"));
    lab.ok(&format!("{improve} --hard-cases why/deaths.parquet --out hard"));
    lab.fails(&format!("{improve} --height 8 --out hard"), 1, "hard_cases was");
    lab.fails(&format!("{improve} --hard-cases why --force --out why"), 1, "this command reads");
    lab.fails(&format!("{improve} --hard-cases plain --out other"), 2, "plain is not one");
    lab.fails("improve --height 6 --hard-cases why --out other", 2, "use --height 8");
}

#[test]
fn what_cannot_work_is_refused_and_leaves_the_folder_free() {
    let lab = Lab::new();
    for (flags, cause) in [
        ("--judge policy", "an agent that scores boards"),
        ("--judge champion-10 --height 12", "was made for 10×10"),
        ("--dealer worst", "nothing to luck"),
        ("--deaths 1M", "--deaths"),
        ("--boards 1", "--boards"),
    ] {
        lab.fails(&format!("autopsy bcts {flags} --out why"), 2, cause);
    }
    assert!(!lab.path("why").exists());
    lab.fails("autopsy bcts --seconds 0.001 --out why", 1, "splitting needs about");
    lab.ok(&format!("{AUTOPSY} --out why"));
}

#[test]
fn above_20_rows_games_still_turn_well_before_their_end() {
    let found = Lab::new().json("autopsy bcts --height 22 --moves 2M --deaths 16 --out why");
    for kind in list(&found["kinds"]) {
        let left = list(&kind["example"]).len() as f64 - number(&kind["turning_point"]["ply"]);
        assert!(left > 5.0, "{} turns {left} moves from its end", kind["name"]);
    }
}
