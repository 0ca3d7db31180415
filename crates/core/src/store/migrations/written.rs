//! What version 0.1.0 wrote inside its folders, which it did not record. These names never change.

use serde_json::Value;

const PLOTS: [&str; 7] = [
    "learning-curves",
    "strength-against-cost",
    "game-lengths",
    "lines-against-top-p",
    "candidates-against-top-p",
    "lines-against-min-p",
    "candidates-against-min-p",
];

/// The [patterns](crate::store::pattern) of the files that `command` wrote with `settings`.
pub(super) fn writes_inside(command: &str, settings: &Value) -> Vec<String> {
    match command {
        "generate" => shards(settings["generate"]["samples"].as_u64().unwrap_or(0)),
        "train" | "improve" => vec!["tensorboard/events.out.tfevents.#.minolab".into()],
        "compare" => {
            let files = [
                "lr-#",
                "result.json",
                "failure.json",
                "alone.json",
                "top-p=#.json",
                "min-p=#.json",
            ];
            let cells = ["mlp", "cnn", "resnet"]
                .into_iter()
                .flat_map(|family| files.map(|file| format!("cells/{family}-*-seed-#/{file}")));
            cells.chain(plots(&["strength-against-depth", "agreement-against-depth"])).collect()
        }
        "run" => {
            let measurements = ["heuristic", "network", "champion", "top-p=#"]
                .map(|name| format!("measurements/{name}.json"));
            plots(&["strength", "evolution", "weights", "champion-progress"])
                .chain(measurements)
                .collect()
        }
        _ => Vec::new(),
    }
}

fn plots(own: &[&str]) -> impl Iterator<Item = String> {
    let files = |name| ["svg", "csv"].map(|kind| format!("plots/{name}.{kind}"));
    own.iter().chain(&PLOTS).flat_map(files)
}

fn shards(samples: u64) -> Vec<String> {
    let samples = samples.clamp(3, 10_000_000_000);
    let (held_out, rows_per_file) = ((samples / 20).max(1), (samples / 20).clamp(1000, 100_000));
    let mut files = Vec::new();
    for (split, rows) in
        [("train", samples - 2 * held_out), ("validation", held_out), ("test", held_out)]
    {
        for index in 0..rows.div_ceil(rows_per_file) {
            files.push(format!("{split}/{index:05}.parquet"));
            files.push(format!("parts/{split}-{index:05}.json"));
        }
    }
    files
}
