//! Running a sweep.
//!
//! Cells are independent and each has its own folder, so they can be spread over shards and
//! devices, later commands can add more, and the results are whatever the folders hold.

use std::{
    collections::BTreeSet,
    panic::resume_unwind,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use serde_json::json;

use super::{
    CompareOptions, CompareSettings, Comparison, axes,
    cell::{CELLS, Cell},
    foreign,
    history::History,
    hparams,
    news::{CellNews, Pace},
    rate, report,
    sources::Sources,
    sweep::{Sweep, TEACHER},
};
use crate::{
    Call, Destination, Error, Progress, Result, Shard, Silent,
    agent::{Player, Source, on_cpu, usual},
    dataset::Corpus,
    device::Device,
    game::RuleChoices,
    measured::{MeasurementCache, cache},
    paths::Shown,
    report::{PLOTS_FOLDER, REPORT_FILE, csv, plot_files},
    store::{self, Claim, Format, Output},
};

const RESULTS: Format = Format { name: "minolab-comparison", version: 1 };
const JSON_FILE: &str = "results.json";
const CSV_FILE: &str = "results.csv";
const RERANKER_FILE: &str = "reranker.json";
const COMMAND: &str = "compare";

/// The reranker called `name`, or else the data's own heuristic, or else the usual one.
fn reranker(name: Option<&str>, corpus: &Corpus, progress: &dyn Progress) -> Result<Player> {
    let player = match (name, corpus.heuristic()) {
        (None, Some(teacher)) => Player::of(TEACHER, Source::from(teacher), &on_cpu)?,
        _ => Player::load(name.unwrap_or(usual::teacher(corpus.rules)))?.under(corpus.rules)?,
    };
    if name.is_some() {
        player.warn_in_role("--rerank", corpus.rules, progress);
    }
    Ok(player)
}

/// Runs the shard's unfinished cells, then writes the results of all that are finished, among them
/// those of earlier commands in `out`. The devices are opened once the settings are known to be sound,
/// and each takes one cell at a time.
pub(crate) fn run_sweep(
    options: &CompareOptions,
    (rules, seed): (RuleChoices, u64),
    open_devices: impl FnOnce() -> Result<Vec<Device>>,
    (out, shard): (&Destination, Shard),
    progress: &dyn Progress,
) -> Result<Comparison> {
    let corpus = &options.open_data(rules, out)?;
    let (rules, mut settings) = (corpus.rules, options.resolve(corpus.rules, out, progress)?);
    let entries = settings.entries(rules, &corpus.fingerprint())?;
    let reranker = reranker(settings.rerank.as_deref(), corpus, progress)?;
    let sources = &Sources::open(corpus, &mut settings, out, progress)?;
    // A shard with no cells only gathers results, and opens no device.
    let has_cells = (0..entries.len() * settings.seeds).any(|number| shard.owns(number));
    let devices = if has_cells { open_devices()? } else { vec![Device::cpu()] };
    entries.iter().filter(|_| has_cells).try_for_each(|entry| {
        entry.device(&devices[0], &Silent)?.for_network(&entry.network).map(drop)
    })?;

    let resolved = CompareSettings { rerank: Some(reranker.fingerprint.clone()), ..settings };
    let fixed = json!({ "rules": rules, "seed": seed, "data": corpus.fingerprint() });
    let mut history = None;
    let output = Output::claim_with(out, shard, |command, earlier| {
        let earlier = (command == COMMAND).then_some(earlier);
        let after = History::after((&resolved, &options.train), (rules, &fixed), earlier, out)?;
        let history = history.insert(after);
        crate::progress::warn(progress, &history.name_revisions(out)?);
        Ok(claim(history, seed).reading([sources.files(), reranker.files.clone()].concat()))
    })?;
    let (history, root) = (history.expect("the claim has made it"), output.path());
    let (present, first) = (history.present(), &history.commands[0]);
    let (settings, unrecorded) = (&present.settings, Some(&first.settings.eval));
    let cache = MeasurementCache { rules, settings: &resolved.eval, unrecorded, seed, progress };
    let (defaults, reranker) = (&history.defaults, &reranker);
    let sweep = Sweep { root, corpus, sources, settings, defaults, reranker, cache };

    let mut left: Vec<_> = shard.owned(present.cells(seed)).collect();
    let all = left.len();
    left.retain(|cell| !cell.is_finished(&sweep));
    if left.len() < all {
        let (root, done) = (root.shown(), all - left.len());
        progress.note(&format!("resuming {root}: skipping {done} finished cells of {all}"));
    }
    if shard.owns(0) {
        cache.measure(&root.join(RERANKER_FILE), reranker)?;
    }
    // Every network gets its first seed before any gets a second, in case the sweep is stopped.
    left.sort_by_key(|cell| cell.seed.wrapping_sub(seed));
    let outcome = run_cells(&left, &sweep, &devices)
        .and_then(|()| renew_estimates(&history, &sweep, shard, &devices));
    if outcome.as_ref().is_err_and(|error| !matches!(error, Error::Interrupted)) {
        outcome.clone()?;
    }
    // Ctrl-C has cancelled this call, and the cells that did finish still get their report.
    let comparison = Call::new().enter(|| {
        let _turn = output.turn()?;
        let reranker = cache::read(&root.join(RERANKER_FILE)).ok();
        let comparison = Comparison::gather(&history, seed, corpus, reranker, root)?;
        store::write_json(&root.join(JSON_FILE), RESULTS, &comparison)?;
        store::write(&root.join(CSV_FILE), &csv(&comparison.flat_table()))?;
        if history.has_outside_families() {
            foreign::record(root, history.commands.iter().map(|command| &command.entries[..]))?;
        }
        hparams::write(&comparison, root)?;
        report::build(&comparison, root).write(root).map(|()| comparison)
    });
    if outcome.is_err() && comparison.as_ref().is_ok_and(|done| !done.rows.is_empty()) {
        progress.note(&format!("{} has the finished cells", root.join(REPORT_FILE).shown()));
    }
    outcome.and(comparison)
}

/// Measures again the earlier commands' cells that hold an estimate with no plain play behind it, so that all
/// networks are ranked by one estimator.
fn renew_estimates(
    history: &History,
    sweep: &Sweep,
    shard: Shard,
    devices: &[Device],
) -> Result<()> {
    history.commands.iter().try_for_each(|command| {
        let eval = command.settings.eval.clone().made_feasible(sweep.cache.rules);
        let cache = MeasurementCache { settings: &eval, ..sweep.cache };
        let sweep = Sweep { settings: &command.settings, cache, ..*sweep };
        let own = shard.owned(command.cells(cache.seed));
        let old: Vec<_> = own.filter(|cell| cell.has_unchecked_estimate(&sweep)).collect();
        run_cells(&old, &sweep, devices)
    })
}

/// Claims all that any of the sweep's commands writes.
fn claim(history: &History, seed: u64) -> Claim {
    let mut writes = vec![CELLS, JSON_FILE, CSV_FILE, RERANKER_FILE, REPORT_FILE, PLOTS_FOLDER];
    if history.commands.iter().any(|command| command.settings.has_auto_rate()) {
        writes.push(rate::RATES);
    }
    writes.extend(history.has_outside_families().then_some(foreign::NETWORKS_FILE));
    let varied: Vec<_> = history.axes().iter().map(|flag| axes::plot_name(flag)).collect();
    let plots: Vec<_> =
        report::PLOTS.into_iter().chain(varied.iter().map(String::as_str)).collect();
    let mut inside: BTreeSet<_> = plot_files(&plots).collect();
    for command in &history.commands {
        let writes = |cell: Cell| cell.writes(&command.settings, &history.defaults);
        inside.extend(command.cells(seed).flat_map(writes));
    }
    Claim::new(COMMAND, &history.identity, &writes).writing_inside(inside).growing(history.grows)
}

fn run_cells(cells: &[Cell], sweep: &Sweep, devices: &[Device]) -> Result<()> {
    let (next, pace) = (AtomicUsize::new(0), &Pace::new(cells));
    let work = |device: &Device| {
        loop {
            let number = next.fetch_add(1, Ordering::Relaxed);
            let Some(cell) = cells.get(number) else { return Ok(()) };
            let progress = &CellNews { cell, pace, progress: sweep.cache.progress };
            let (place, all) = (number + 1, cells.len());
            progress.note(&format!("[{place}/{all}] {} on {}", cell.name(), device.flag));
            let own = Sweep { cache: MeasurementCache { progress, ..sweep.cache }, ..*sweep };
            pace.during(cell, || cell.run(&own, device))?;
        }
    };
    let call = store::cancel::current().unwrap_or_default();
    thread::scope(|scope| {
        let others: Vec<_> =
            devices[1..].iter().map(|device| scope.spawn(|| call.enter(|| work(device)))).collect();
        let own = work(&devices[0]);
        let joined = others.into_iter().map(|other| other.join());
        joined
            .map(|other| other.unwrap_or_else(|panic| resume_unwind(panic)))
            .fold(own, Result::and)
    })
}
