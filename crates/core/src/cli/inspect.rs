//! `minolab inspect`.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::console::Console;
use crate::{
    Result,
    agent::Source,
    dataset::{Corpus, MANIFEST_FILE, survey},
    error::usage,
    game::{ACTIONS, Piece, RuleChoices, WIDTH},
    heuristic::WeightsFile,
    learn::Lineage,
    network::Model,
    store::{FileKind, behaviour::BEHAVIOUR, to_json},
    text::{Table, counted, figure, percent, whole},
};

/// Describe and verify a dataset, a model or a weights file
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  minolab inspect datasets/tuned\n  minolab inspect champion-10"
)]
pub(super) struct Args {
    /// A dataset, Parquet file, training folder, model, weights file or built-in agent
    path: String,
    #[command(flatten)]
    rules: RuleChoices,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<()> {
        let mut path = PathBuf::from(&self.path);
        if path.ends_with(MANIFEST_FILE) && path.is_file() {
            path.pop();
            path.push(".");
        }
        let is_data = (path.is_dir() && !Model::locate(&path).exists())
            || FileKind::of(&path) == FileKind::Parquet;
        if is_data && !Source::built_in_names().contains(&self.path.as_str()) {
            return dataset(&Corpus::open(&[path], self.rules)?, console);
        }
        let source = Source::load(&self.path)?;
        crate::progress::warn(console, source.warnings());
        match source {
            Source::Heuristic(file) => heuristic(&file, console),
            Source::Model(found) => model(&found, console),
            Source::Random | Source::Own(_) => Err(usage!(
                "random has no weights to inspect; it plays any placement that does not lose"
            )),
        }
    }
}

/// `body`'s keys, after its kind.
fn of_kind(kind: &str, body: &impl serde::Serialize) -> Value {
    let mut all = serde_json::Map::from_iter([("kind".into(), json!(kind))]);
    all.extend(to_json(body).as_object().cloned().unwrap_or_default());
    all.into()
}

fn dataset(corpus: &Corpus, console: &Console) -> Result<()> {
    let found = survey(corpus, console)?;
    console.result(&of_kind("dataset", &found), || {
        let share = |count: u64, of: u64| count as f64 / of.max(1) as f64;
        let (teacher, checked) = match &found.teacher {
            Some(teacher) => (teacher.name.as_str(), "All checksums match and every row is valid."),
            None => ("an unknown teacher", "Every row is valid. With no manifest, there are no checksums."),
        };
        let played = found.player.as_ref().map_or(String::new(), |player| format!("played by {player} and "));
        let mut text = format!(
            "Dataset {played}labelled by {teacher} ({})\n{} from {}: {} train, {} validation, {} test\n{}, {} bytes a row. {checked}\n\n",
            found.rules,
            counted(found.rows, "row"),
            counted(found.games, "game"),
            whole(found.counts.train),
            whole(found.counts.validation),
            whole(found.counts.test),
            counted(found.files as u64, "file"),
            figure(share(found.bytes, found.rows)),
        );
        if found.rules.has_hold() {
            let holds = found.labels.iter().flat_map(|labels| &labels[ACTIONS..]).sum();
            text += &format!("{} of its labels hold. Each counts below for the piece that it places.\n\n", percent(share(holds, found.rows)));
        }
        let balance = |(piece, labels): (Piece, &Vec<u64>)| {
            let rows = labels.iter().sum();
            let rotations: Vec<_> = (0..4).map(|rotation| labels.chunks(WIDTH).skip(rotation).step_by(4).flatten().sum()).filter(|&count| count > 0).map(|count| format!("{:.0}", 100.0 * share(count, rows))).collect();
            let columns = (0..WIDTH).map(|c| format!("{:.0}", 100.0 * share(labels.iter().skip(c).step_by(WIDTH).sum(), rows)));
            [piece.to_string(), percent(share(rows, found.rows)), rotations.join("/")].into_iter().chain(columns).collect()
        };
        let header = ["piece", "rows", "% by rotation", "% by column: 0", "1", "2", "3", "4", "5", "6", "7", "8", "9"];
        text += &Table::new(&header, Piece::ALL.into_iter().zip(&found.labels).map(balance).collect()).to_string();
        let most = found.heights.iter().copied().max().unwrap_or(1);
        let bar = |(height, &count): (usize, &u64)| vec![height.to_string(), percent(share(count, found.rows)), "#".repeat((40.0 * share(count, most)).ceil() as usize)];
        text + "\n" + &Table::new(&["highest column", "rows", ""], found.heights.iter().enumerate().map(bar).collect()).to_string()
    })
}

fn heuristic(file: &WeightsFile, console: &Console) -> Result<()> {
    console.result(&of_kind("heuristic", file), || {
        let features = file.heuristic.features();
        let weights = features.names().into_iter().zip(file.heuristic.weights());
        let rows: Vec<_> =
            weights.map(|(name, weight)| vec![name.into(), weight.to_string()]).collect();
        let reduced = if file.heuristic.is_reduced() { ", on the reduced board" } else { "" };
        format!(
            "Heuristic on the {features} features{reduced}\n{}{}",
            made_by(&file.settings),
            Table::new(&["feature", "weight"], rows)
        )
    })
}

fn model(model: &Model, console: &Console) -> Result<()> {
    let mut summary = of_kind("model", model);
    summary["parameters"] = model.blueprint.parameter_count().into();
    crate::progress::warn(console, model.unchecked_code().as_slice());
    let mut settings = Lineage::identity(model);
    settings.as_object_mut().map(|keys| keys.shift_remove(BEHAVIOUR));
    console.result(&summary, || {
        let blueprint = &model.blueprint;
        let tensors = blueprint.tensors().into_iter();
        let rows: Vec<_> =
            tensors.map(|tensor| vec![tensor.name, format!("{:?}", tensor.shape)]).collect();
        let shortlist = model.shortlist.as_ref().map_or(String::new(), |own| {
            format!("It plays among a heuristic's best {} unless given shortlist=0.\n", own.size)
        });
        format!(
            "Model: {blueprint}, {}\n{} parameters, all finite.\n{shortlist}{}{}{}",
            blueprint.rules.overflow(),
            whole(model.blueprint.parameter_count() as u64),
            Lineage::in_words(model),
            made_by(&settings),
            Table::new(&["tensor", "shape"], rows)
        )
    })
}

fn made_by(settings: &Value) -> String {
    if settings.is_null() { "\n".into() } else { format!("Made with {settings}\n\n") }
}
