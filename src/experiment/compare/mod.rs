//! `compare`: a sweep of networks over training seeds.
//!
//! Cells are independent and each has its own folder, so they can be spread over shards and
//! devices, and the results are whatever the folders hold.

mod cell;
mod report;
mod rows;
mod settings;

use std::{
    path::Path,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

pub(crate) use rows::Comparison;
use serde_json::json;
pub(crate) use settings::CompareSettings;

use self::{
    cell::{CELLS, Cell},
    rows::Row,
};
use super::{
    measured::{self, Gauge},
    report::{PLOTS_FOLDER, REPORT_FILE, csv, plot_files},
};
use crate::{
    Destination, Progress, Result, Shard,
    agent::{Player, Source, on_cpu},
    dataset::{Corpus, Split},
    learn::Device,
    store::{self, Claim, Format, Output},
};

const RESULTS: Format = Format { name: "minolab-comparison", version: 1 };
const JSON_FILE: &str = "results.json";
const CSV_FILE: &str = "results.csv";
const RERANKER_FILE: &str = "reranker.json";

/// What every cell shares.
struct Sweep<'a> {
    root: &'a Path,
    corpus: &'a Corpus,
    settings: &'a CompareSettings,
    reranker: Player,
    gauge: Gauge<'a>,
    progress: &'a dyn Progress,
}

/// Where a sweep runs, which does not change its results.
pub(crate) struct Workers<'a> {
    /// Opens the devices, once the settings are known to be sound. Each takes one cell at a time.
    pub devices: &'a dyn Fn() -> Result<Vec<Device>>,
    pub shard: Shard,
}

/// Runs the shard's unfinished cells, then writes the results of all that are finished.
pub(crate) fn compare(
    corpus: &Corpus,
    settings: &CompareSettings,
    seed: u64,
    workers: Workers,
    out: &Destination,
    progress: &dyn Progress,
) -> Result<Comparison> {
    let (rules, networks) = (corpus.rules, settings.networks(corpus.rules)?);
    let reranker = match (&settings.rerank, corpus.heuristic()) {
        (None, Some(teacher)) => Player::of("the teacher", Source::from(teacher), &on_cpu)?,
        (name, _) => Player::load(name.as_deref().unwrap_or("tuned"))?,
    };
    reranker.check(rules)?;
    crate::progress::warn(progress, reranker.warnings());
    Split::ALL.into_iter().try_for_each(|split| corpus.need(split))?;
    corpus.warn(progress);
    corpus.verify()?;
    corpus.check_before_replacing(out)?;
    let devices = (workers.devices)()?;

    let resolved = CompareSettings {
        rerank: Some(reranker.fingerprint.clone()),
        eval: settings.budget(),
        ..settings.clone()
    };
    let identity = json!({ "rules": rules, "seed": seed, "data": corpus.fingerprint(), "compare": store::to_json(&resolved) });
    let cells: Vec<_> = networks
        .iter()
        .flat_map(|network| {
            (0..settings.seeds as u64)
                .map(move |offset| Cell { network, seed: seed.wrapping_add(offset) })
        })
        .collect();
    let cell_files = cells.iter().flat_map(|cell| cell.writes(settings));
    let claim = Claim::new(
        "compare",
        &identity,
        &[CELLS, JSON_FILE, CSV_FILE, RERANKER_FILE, REPORT_FILE, PLOTS_FOLDER],
    )
    .writing_inside(cell_files.chain(plot_files(&report::PLOTS)))
    .reading([corpus.files(), reranker.files.clone()].concat());
    let output = Output::claim(out, &claim, workers.shard)?;
    let root = output.path();
    let sweep = Sweep {
        root,
        corpus,
        settings,
        reranker,
        gauge: Gauge { rules, settings: &resolved.eval, seed, progress },
        progress,
    };

    let own: Vec<_> = cells
        .iter()
        .enumerate()
        .filter(|&(number, _)| workers.shard.owns(number))
        .map(|(_, cell)| cell)
        .collect();
    let left: Vec<_> =
        own.iter().copied().filter(|cell| !matches!(cell.result(root), Ok(Some(_)))).collect();
    if left.len() < own.len() {
        progress.note(&format!(
            "resuming {}: skipping {} finished cells of {}",
            root.display(),
            own.len() - left.len(),
            own.len()
        ));
    }
    if workers.shard.owns(0) {
        sweep.gauge.measure(&root.join(RERANKER_FILE), sweep.reranker.name(), &*sweep.reranker)?;
    }
    run_cells(&left, &sweep, &devices)?;

    let _turn = output.turn()?;
    let reranker = measured::read(&root.join(RERANKER_FILE)).ok();
    let mut comparison = Comparison {
        rules,
        rows: Vec::new(),
        reranker,
        failures: Vec::new(),
        pending: 0,
        settings: identity,
    };
    for seeds in cells.chunks(settings.seeds) {
        let mut finished = Vec::new();
        for cell in seeds {
            match (cell.result(root)?, cell.failure(root)) {
                (Some(result), _) => finished.push(result),
                (None, Some(failure)) => comparison.failures.push(failure),
                (None, None) => comparison.pending += 1,
            }
        }
        comparison.rows.extend(Row::of(seeds[0].network, finished));
    }
    store::write_json(&root.join(JSON_FILE), RESULTS, &comparison)?;
    store::write(&root.join(CSV_FILE), &csv(&comparison.flat_table()))?;
    report::build(&comparison, settings, root).write(root)?;
    Ok(comparison)
}

fn run_cells(cells: &[&Cell], sweep: &Sweep, devices: &[Device]) -> Result<()> {
    let next = AtomicUsize::new(0);
    let work = |device: &Device| {
        loop {
            let number = next.fetch_add(1, Ordering::Relaxed);
            let Some(cell) = cells.get(number) else { return Ok(()) };
            sweep.progress.note(&format!(
                "[{}/{}] {} on {}",
                number + 1,
                cells.len(),
                cell.name(),
                device.flag
            ));
            cell.run(sweep, device)?;
        }
    };
    let call = store::cancel::current().unwrap_or_default();
    thread::scope(|scope| {
        let others: Vec<_> =
            devices[1..].iter().map(|device| scope.spawn(|| call.enter(|| work(device)))).collect();
        let own = work(&devices[0]);
        others
            .into_iter()
            .map(|other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .fold(own, Result::and)
    })
}
