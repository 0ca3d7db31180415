//! Files that earlier releases stored. They are never regenerated: each must open for good.

use std::{fs, path::Path};

use crate::support::{Lab, files, number};

/// A lab holding copies of the files of format version 1, and the sample dataset as `data`.
fn version_1() -> Lab {
    let lab = Lab::new();
    for (source, target) in [("tests/data/v1", ""), ("datasets/sample", "data")] {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(source);
        for file in files(&source) {
            let copy = lab.path(target).join(file.strip_prefix(&source).unwrap());
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::copy(file, copy).unwrap();
        }
    }
    lab
}

#[test]
fn version_1_agents_give_their_stored_scores() {
    let lab = version_1();
    lab.write("board.txt", "#........./##.##...../#.####.###");
    let expected = lab.read_json("scores.json");
    assert_eq!(expected.as_object().unwrap().len(), 6);
    for (agent, score) in expected.as_object().unwrap() {
        let found =
            lab.json(&format!("suggest --agent {agent} --height 6 --board board.txt --piece L"));
        assert!((number(&found["placements"][3]["score"]) - number(score)).abs() < 1e-4, "{agent}");
    }
}

#[test]
fn version_1_datasets_open_whole() {
    let lab = version_1();
    for (data, teacher, rows) in [("data", "dt10", 1000), ("scored", "dt10,depth=1", 100)] {
        assert_eq!(lab.json(&format!("inspect {data}"))["rows"], rows);
        assert_eq!(
            lab.json(&format!("eval {teacher} --data {data} --split train --games 1"))["results"]
                [0]["agreement"],
            1.0
        );
    }
}

#[test]
fn version_1_checkpoints_resume() {
    let lab = version_1();
    for line in lab.text("resume.txt").lines() {
        assert!(lab.ok(line).contains("resuming"), "{line}");
    }
}
