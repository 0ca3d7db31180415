//! Boards as people and programs write them.

use std::{fs, path::Path};

use crate::support::{Lab, number};

const SUGGEST: &str = "suggest --agent bcts --piece T --board";

fn with_samples() -> Lab {
    let lab = Lab::new();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/boards");
    for entry in fs::read_dir(folder).unwrap().flatten() {
        lab.write(entry.file_name().to_str().unwrap(), fs::read(entry.path()).unwrap());
    }
    lab
}

#[test]
fn every_form_gives_the_clean_board() {
    let lab = with_samples();
    let clean = lab.json(&format!("{SUGGEST} clean.txt"));
    assert_eq!(clean["placements"][number(&clean["choice"]) as usize]["column"], 8);
    for name in [
        "colour-numbers.txt",
        "columns.json",
        "dashed-floor.txt",
        "flat.txt",
        "garbage-letter.txt",
        "indented.json",
        "numpy-bool.txt",
        "one-line.json",
        "torch-print.txt",
        "underscore-floor.txt",
    ] {
        assert_eq!(lab.json(&format!("{SUGGEST} {name}")), clean, "{name}");
    }
}

#[test]
fn boards_that_no_game_reaches_are_refused_by_the_command_alone() {
    let lab = with_samples();
    for (name, row) in [("falling-piece.txt", 4), ("floor-first.txt", 1)] {
        let expected = format!("row {row} from the floor is empty under a filled one");
        for cause in [&expected, "falling piece", "floor first"] {
            lab.fails(&format!("{SUGGEST} {name}"), 1, cause);
        }
        lab.fails(&format!("plan --pieces I --board {name}"), 1, &expected);
        assert_eq!(lab.text(name).parse::<minolab::game::Board>().unwrap().height(), 7);
    }
}

#[test]
fn an_empty_file_and_our_own_drawing_are_named() {
    let lab = with_samples();
    assert!(lab.ok(&format!("{SUGGEST} empty.txt")).contains("empty.txt is empty"));
    assert_eq!(
        lab.json(&format!("{SUGGEST} empty.txt")),
        lab.json("suggest --agent bcts --piece T")
    );
    lab.write("drawn.txt", lab.ok(&format!("{SUGGEST} clean.txt")));
    lab.fails(&format!("{SUGGEST} drawn.txt"), 1, "@ marks the piece that `suggest` drew");
}
