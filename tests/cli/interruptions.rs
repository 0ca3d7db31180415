//! Real signals, at seeded points.

use std::{
    path::{Path, PathBuf},
    process::{Child, Command},
    thread::sleep,
    time::{Duration, SystemTime},
};

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::support::{Lab, TINY_RUN, files, number, text, timeless};

fn signal(child: &Child, name: &str) {
    assert!(
        Command::new("sh")
            .args(["-c", "kill -s \"$0\" \"$1\"", name, &child.id().to_string()])
            .status()
            .unwrap()
            .success()
    );
}

/// Starts `line`, and returns once it has written `file`.
fn start_until(lab: &Lab, line: &str, file: &str) -> Child {
    let mut child = lab.command(line).spawn().unwrap();
    while !lab.path(file).exists() {
        assert!(child.try_wait().unwrap().is_none(), "`{line}` ended before writing {file}");
        sleep(Duration::from_millis(2));
    }
    child
}

/// What is in `folder` and will stay, with the time of each file's last change.
fn progress(folder: &Path) -> Vec<(PathBuf, SystemTime)> {
    let stays = |path: &PathBuf| !path.to_string_lossy().contains(".unfinished-");
    let changed = |path: PathBuf| Some((path.clone(), path.metadata().ok()?.modified().ok()?));
    files(folder).into_iter().filter(stays).filter_map(changed).collect()
}

/// Runs `line` unbroken into `whole/out`, and into `broken/out` with four kills and Ctrl-Cs. Each
/// comes once the run has been seen to write a seeded number of times, up to `writes`, and must stop
/// it before it ends. Each of `results` must end up the same.
fn survives(lab: &Lab, line: &str, writes: u32, results: &[&str]) {
    lab.ok(&format!("{line} --out whole/out"));
    let line = format!("{line} --out broken/out");
    let mut generator = Xoshiro256PlusPlus::seed_from_u64(line.len() as u64);
    for (name, status) in [("KILL", None), ("INT", Some(130)), ("KILL", None), ("INT", Some(130))] {
        let mut seen = progress(&lab.path("broken"));
        let mut child = lab.command(&line).spawn().unwrap();
        for _ in 0..generator.random_range(1..=writes) {
            let before = seen.clone();
            while seen == before {
                assert!(child.try_wait().unwrap().is_none(), "`{line}` ended before {name}");
                sleep(Duration::from_millis(1));
                seen = progress(&lab.path("broken"));
            }
        }
        signal(&child, name);
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), status, "{name}: {}", text(&output.stderr));
        for path in files(&lab.path("broken"))
            .iter()
            .filter(|path| path.extension().is_some_and(|extension| extension == "json"))
        {
            assert!(
                serde_json::from_slice::<serde_json::Value>(&std::fs::read(path).unwrap()).is_ok(),
                "{path:?} is half-written"
            );
        }
    }
    lab.ok(&line);
    let is_aside = |path: &PathBuf| path.to_string_lossy().contains(".unfinished-");
    assert_eq!(files(&lab.path("broken")).into_iter().find(is_aside), None);
    for result in results {
        let [whole, broken] = ["whole", "broken"]
            .map(|run| lab.tree(format!("{run}/out/{result}").trim_end_matches('/')));
        assert!(!whole.is_empty() && whole == broken, "{result} differs");
    }
}

#[test]
fn generate_survives() {
    survives(&Lab::new(), "generate --height 8 --samples 3M --threads 1", 3, &[""]);
}

#[test]
fn tune_survives() {
    survives(
        &Lab::new(),
        "tune --height 6 --generations 60 --population 12 --children 12 --steps 60",
        5,
        &[""],
    );
}

#[test]
fn train_survives() {
    survives(
        &Lab::with_data(),
        "train --data data --arch mlp:64x2 --epochs 12 --batch-size 64 --memory-limit 400k --patience 0 --averaging 0.1",
        4,
        &["model.safetensors", "metrics.jsonl"],
    );
}

#[test]
fn improve_survives() {
    survives(
        &Lab::new(),
        "improve --height 6 --arch mlp:32,8 --backups 60k --buffer 5k --reviews 8 --boards 300 --forgive 20%",
        3,
        &["model.safetensors", "metrics.jsonl"],
    );
}

#[test]
fn improve_for_points_survives() {
    survives(
        &Lab::new(),
        "improve --objective points --dealer bag --hold --height 8 --pieces 50 --arch mlp:16,8 --backups 40k --buffer 5k --reviews 8 --boards 300",
        3,
        &["model.safetensors", "metrics.jsonl"],
    );
}

#[test]
fn compare_survives() {
    let lab = Lab::with_data();
    survives(
        &lab,
        "compare --data data --hidden-layers 1,2 --width 32 --seeds 2 --games 200",
        10,
        &["plots/strength-against-depth.csv"],
    );
    assert_eq!(
        timeless(lab.read_json("whole/out/results.json")),
        timeless(lab.read_json("broken/out/results.json"))
    );
}

#[test]
fn run_survives() {
    let lab = Lab::new();
    lab.write("tiny.toml", TINY_RUN);
    survives(
        &lab,
        "run --config tiny.toml",
        20,
        &[
            "heuristic.json",
            "data",
            "network/model.safetensors",
            "champion/model.safetensors",
            "plots/strength.csv",
        ],
    );
}

#[test]
fn ctrl_c_saves_and_a_second_writer_is_refused() {
    let lab = Lab::with_data();
    let line =
        "train --data data --arch mlp:64x2 --epochs 30 --patience 0 --batch-size 64 --out net";
    let child = start_until(&lab, line, "net/checkpoint.safetensors");
    signal(&child, "STOP");
    lab.fails(line, 1, "another process is writing net");
    signal(&child, "INT");
    signal(&child, "CONT");
    let output = child.wait_with_output().unwrap();
    assert!(output.status.code() == Some(130) && text(&output.stderr).contains("interrupted"));
    assert!(number(&lab.json(line)["resumed_from_step"]) >= 281.0);
}

#[test]
fn a_hang_up_under_nohup_is_ignored_and_a_schedulers_warning_saves() {
    let lab = Lab::with_data();
    let line =
        "train --data data --arch mlp:64x2 --epochs 9k --patience 0 --batch-size 64 --out net";
    let mut child = Command::new("sh")
        .args([
            "-c",
            &format!("trap '' HUP; exec \"$0\" {line} --device cpu --quiet"),
            env!("CARGO_BIN_EXE_minolab"),
        ])
        .current_dir(lab.path(""))
        .spawn()
        .unwrap();
    for (epochs, name) in [(1, "HUP"), (4, "USR1")] {
        let metrics = || std::fs::read_to_string(lab.path("net/metrics.jsonl")).unwrap_or_default();
        let until = metrics().matches("epoch").count() + epochs;
        while metrics().matches("epoch").count() < until {
            assert!(child.try_wait().unwrap().is_none(), "it ended before {name}");
            sleep(Duration::from_millis(2));
        }
        signal(&child, name);
    }
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(lab.path("net/checkpoint.safetensors").exists());
}

#[test]
fn ctrl_c_in_a_sweep_reports_the_finished_cells() {
    let lab = Lab::with_data();
    let line = "compare --data data --arch mlp:4 --samples-seen 1k,1G --seeds 1 --games 5 --patience 0 --out sweep";
    let cell = "sweep/cells/mlp-4x1-heights-holes-policy-1000-samples-seed-0/result.json";
    let child = start_until(&lab, line, cell);
    signal(&child, "INT");
    assert_eq!(child.wait_with_output().unwrap().status.code(), Some(130));
    let results = lab.read_json("sweep/results.json");
    assert!(results["pending"] == 1 && results["rows"][0]["samples_seen"] == 1024, "{results}");
    assert!(lab.text("sweep/report.html").contains("Unfinished: 1 cell"));
}

#[test]
fn a_failed_write_leaves_earlier_results_whole() {
    let lab = Lab::with_data();
    let line = "train --data data --arch mlp:64x2 --epochs 3 --batch-size 64 --out";
    lab.ok(&format!("{line} whole"));
    // A limit on file size stands in for a full disk: the model fits, and the checkpoint does not.
    let script = format!("trap '' XFSZ; ulimit -f 300; exec \"$0\" {line} broken --device cpu");
    let output = Command::new("sh")
        .args(["-c", &script, env!("CARGO_BIN_EXE_minolab")])
        .current_dir(lab.path(""))
        .output()
        .unwrap();
    assert!(
        output.status.code() == Some(1)
            && text(&output.stderr).contains("cannot write broken/checkpoint.safetensors"),
        "{}",
        text(&output.stderr)
    );
    lab.ok("inspect broken");
    lab.ok(&format!("{line} broken"));
    assert!(lab.read("whole/model.safetensors") == lab.read("broken/model.safetensors"));
    lab.fails(&format!("{line} whole/model.safetensors/inside"), 1, "cannot create the folder");
}
