use crate::support::{Lab, number};

#[test]
fn every_kind_of_network_learns_and_plays() {
    // `random` agrees 7% of the time here, and clears 0.07 lines.
    let lab = Lab::with_data();
    for (i, (flags, least)) in [
        ("--arch mlp:64 --lr 0.02", 0.45),
        ("--arch mlp:48,32,24 --input steps --labels hard --mirror off --lr 0.02", 0.35),
        ("--arch mlp:64 --input cells --optimizer sgd --schedule cosine --lr 0.2", 0.25),
        ("--arch mlp:16 --input patterns --head afterstate --epochs 1 --lr 0.02", 0.85),
        ("--arch cnn:8x1 --epochs 2 --lr 0.02", 0.4),
        ("--arch resnet:8x2 --epochs 2 --lr 0.01", 0.45),
        ("--arch resmlp:32x16", 0.3),
        ("--arch columns:8x3 --epochs 2", 0.5),
        ("--arch rescnn:8x2 --epochs 2", 0.35),
    ]
    .into_iter()
    .enumerate()
    {
        let trained = lab.json(&format!("train --data data {flags} --batch-size 128 --out {i}"));
        assert!(number(&trained["validation_agreement"]) > least, "{flags}: {trained}");
        let played = &lab.json(&format!("eval {i} --data data --split validation --games 100"))["results"]
            [0];
        assert_eq!(played["agreement"], trained["validation_agreement"]);
        assert!(number(&played["mean_lines"]) > 0.4, "{flags}: {played}");
    }
}

#[test]
fn mirrored_samples_teach_the_same_game() {
    let lab = Lab::with_data();
    let agreement = |mirror| {
        number(&lab.json(&format!("train --data data --arch mlp:64 --epochs 12 --batch-size 128 --mirror {mirror} --out {mirror}"))["validation_agreement"])
    };
    assert!(agreement("auto") > agreement("off"));
    lab.ok("generate --teacher thesis --height 6 --samples 2k --out lopsided");
    lab.ok("train --data lopsided --arch mlp:8 --out pupil");
    assert_eq!(lab.json("inspect pupil")["provenance"]["mirrored"], false);
}

#[test]
fn early_stopping_keeps_the_best_epoch() {
    let lab = Lab::new();
    lab.ok("generate --height 6 --samples 2k --out data");
    let trained = lab.json("train --data data --epochs 200 --patience 2 --batch-size 64 --schedule constant --labels hard --out net");
    let records = lab
        .text("net/metrics.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect::<Vec<serde_json::Value>>();
    let losses: Vec<_> =
        records.iter().filter_map(|record| record["validation_loss"].as_f64()).collect();
    let best = losses.iter().copied().fold(f64::MAX, f64::min);
    assert!(trained["stopped_early"] == true && losses[losses.len() - 3] == best, "{losses:?}");
    assert_eq!(
        lab.json("eval net --data data --split validation --games 1")["results"][0]["agreement"],
        trained["best"]["validation_agreement"]
    );
}

#[test]
fn nan_stops_training_with_a_message() {
    let lab = Lab::with_data();
    lab.fails("train --data data --lr 1e30 --out net", 1, "NaN");
    assert!(!lab.path("net/model.safetensors").exists());
}

#[test]
fn datasets_mix_and_stream() {
    let lab = Lab::with_data();
    lab.ok("generate --teacher champion-10 --height 6 --samples 10k --out more");
    let trained = lab.json("train --data data --data more --arch mlp:64 --batch-size 100 --epochs 3 --memory-limit 300k --out net");
    assert_eq!(trained["steps"], 3 * 270);
    assert!(number(&trained["validation_agreement"]) > 0.33, "{trained}");
    let further = lab.json("train --data more --from net --epochs 1 --lr 1e-4 --out further");
    assert!(
        further["parameters"] == trained["parameters"]
            && number(&further["validation_agreement"]) > 0.25,
        "{further}"
    );
}

#[test]
fn the_seed_fixes_the_model_at_any_thread_count() {
    let lab = Lab::with_data();
    for command in [
        "train --data data --arch mlp:64x2 --epochs 1",
        "improve --data data --backups 10k --arch mlp:32,8 --reviews 2",
    ] {
        for threads in [1, 3] {
            lab.ok(&format!("{command} --threads {threads} --force --out {threads}"));
        }
        assert!(lab.read("1/model.safetensors") == lab.read("3/model.safetensors"), "{command}");
    }
}

#[test]
fn forgiving_decay_contrast_the_later_rate_and_the_boards_in_play_change_what_is_learnt() {
    let lab = Lab::new();
    let train = |flags: &str, out: &str| {
        let line = format!(
            "improve --height 5 --arch mlp:16 --backups 4k --reviews 1 {flags} --out {out}"
        );
        number(&lab.json(&line)["best"]["train_loss"])
    };
    let plain = train("", "plain");
    assert_eq!(
        train("--forgive 0 --weight-decay 0 --later-rate 1 --contrast 0 --boards 1024", "plain"),
        plain
    );
    assert_ne!(train("--boards 128", "few"), plain);
    assert_ne!(train("--later-rate 20%", "slowed"), plain);
    assert_ne!(train("--contrast 90%", "contrasted"), plain);
    assert_ne!(train("--weight-decay 1", "decaying"), plain);
    assert_ne!(train("--forgive 20%", "forgiving"), plain);
    assert_eq!(lab.json("inspect forgiving")["risk"]["forgive"], 0.2);
}

#[test]
fn a_compact_model_is_half_the_size_and_plays_and_trains_on() {
    let lab = Lab::new();
    lab.ok("export champion-10 --compact small.safetensors");
    let size = std::fs::metadata(lab.path("small.safetensors")).unwrap().len();
    assert!((750_000..800_000).contains(&size), "{size}");
    let [whole, small] = ["champion-10", "small.safetensors"]
        .map(|agent| lab.json(&format!("suggest --agent {agent} --piece J"))["placements"].clone());
    for place in 0..5 {
        assert!((number(&whole[place]["score"]) - number(&small[place]["score"])).abs() < 1e-4);
    }
    lab.ok("improve --from small.safetensors --height 5 --backups 1k --reviews 1 --out more");
}

#[test]
fn a_risk_network_passes_the_heuristic_and_moves_to_a_taller_board() {
    let lab = Lab::new();
    lab.ok("improve --height 6 --backups 150k --arch mlp:64,16 --reviews 2 --out low");
    let ratio = &lab.json("eval tuned low --games 1000")["results"][1]["ratio_to_first"];
    assert!(number(&ratio["ci95"][0]) > 1.05, "{ratio}");

    let lines = |flags: &str| {
        number(
            &lab.json(&format!(
                "improve --height 7 --backups 5k --reviews 1 {flags} --force --out tall"
            ))["best"]["estimated_lines"],
        )
    };
    let untaught = lines("--arch mlp:64,16");
    assert!(lines("--from low") > 2.0 * untaught);
    assert!(lines("--from low --input patterns-rows") > 2.0 * untaught);
    assert!(lines("--from low --input patterns-shapes") > 2.0 * untaught);
    assert!(lines("--arch mlp:16 --input heights-holes --shortlist 0") > 1.0);
}
