//! Why an agent dies. Splitting meets thousands of deaths a minute; an autopsy keeps a fair sample
//! of them with the moves that led there, names each, and has a stronger agent judge those moves.

mod ancestry;
mod hard_cases;
mod judge;
mod judgement;
mod kinds;
mod lost_games;
mod page;
mod summary;
mod table;

pub(crate) use hard_cases::HardCases;
pub use summary::{Autopsy, Kind, Move, TurningPoint};

use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::{
    ancestry::{Coroner, Deaths},
    judgement::Death,
};
use crate::{
    Destination, Progress, Result, Shard,
    agent::Player,
    dataset::DEATHS_FILE,
    error::{failure, require},
    evaluate::{self, EvalSettings, Focus, Followed, Job, Method},
    game::{Dealer, Purpose, Rules},
    settings::within,
    store::{self, Claim, Format, Output},
};

const FORMAT: Format = Format { name: "minolab-autopsy", version: 1 };
/// The default judges of version 0.1.0.
const FORMER_JUDGES: [&str; 3] =
    ["champion-10,depth=1,shortlist=6", "champion-20,depth=1", "dt20,depth=1,shortlist=6"];
const SUMMARY_FILE: &str = "summary.json";
pub(crate) const REPORT_FILE: &str = "report.html";

/// How to hold an autopsy. Splitting stops at the first limit that it meets. With none, it stops at
/// ±5% or after 60 seconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default)]
#[non_exhaustive]
pub struct AutopsySettings {
    /// The heuristic or risk network that judges the moves [default: the best built-in one for the
    /// height, looking one piece ahead]
    #[cfg_attr(feature = "clap", arg(long, value_name = "AGENT"))]
    pub judge: Option<String>,
    /// Deaths to keep and judge, rounded up to a multiple of the replicas
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", default_value_t = 800, value_parser = crate::settings::size))]
    pub deaths: usize,
    /// Stop looking for deaths after this long; judging comes after it
    #[cfg_attr(feature = "clap", arg(long, value_name = "S"))]
    pub seconds: Option<f64>,
    /// Stop when the 95% interval of its strength is within this share of it, such as 5%
    #[cfg_attr(feature = "clap", arg(long, value_name = "SHARE", value_parser = crate::settings::share))]
    pub precision: Option<f64>,
    /// Stop after about this many moves; unlike --seconds, it gives the same result every time
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", value_parser = crate::settings::count))]
    pub moves: Option<u64>,
    /// Follow the very boards of `eval --method splitting` with the same seed and flags, in place
    /// of searching as an audit does
    #[cfg_attr(feature = "clap", arg(long))]
    pub retrace: bool,
    /// Independent populations, as for `eval`
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", value_parser = crate::settings::size))]
    pub replicas: Option<usize>,
    /// Boards in each bin, as for `eval`
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", value_parser = crate::settings::size))]
    pub boards: Option<usize>,
    /// Steps taken before deaths count, as for `eval`
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", value_parser = crate::settings::count))]
    pub burn_in: Option<u64>,
}

impl Default for AutopsySettings {
    fn default() -> Self {
        Self {
            judge: None,
            deaths: 800,
            seconds: None,
            precision: None,
            moves: None,
            retrace: false,
            replicas: None,
            boards: None,
            burn_in: None,
        }
    }
}

impl AutopsySettings {
    fn splitting(&self, rules: Rules) -> Result<EvalSettings> {
        within("--deaths", self.deaths, 16..=20_000)?;
        let method = if rules.scoring().is_some() { Method::Play } else { Method::Splitting };
        let (usual, &Self { seconds, precision, moves, burn_in, replicas, boards, .. }) =
            (EvalSettings::default(), self);
        let mut settings =
            EvalSettings { seconds, precision, moves, burn_in, replicas, boards, method, ..usual };
        // A good player for points loses few games, so it plays all that it can.
        if rules.scoring().is_some() && !settings.has_limit() {
            (settings.seconds, settings.games) = (Some(60.0), Some(10 * self.deaths as u64));
        }
        settings.bounded(rules)
    }
}

/// Finds why `player` dies, and writes `deaths.parquet`, `summary.json` and `report.html` in `out`.
/// If `out` already holds that autopsy, it is read back.
///
/// Unless `settings` stop it by the clock, the same seed gives the same figures at any thread count.
pub fn autopsy(
    player: &Player,
    rules: Rules,
    settings: &AutopsySettings,
    seed: u64,
    out: &Destination,
    progress: &dyn Progress,
) -> Result<Autopsy> {
    require!(
        rules.dealer() != Dealer::Worst,
        "an autopsy follows rare runs of bad luck, and --dealer worst leaves nothing to luck; use `watch --game N --end`"
    );
    player.check(rules)?;
    let (splitting, judge) =
        (settings.splitting(rules)?, judge::load(settings.judge.as_deref(), rules)?);
    crate::progress::warn(progress, judge.warnings());
    let mut identity = json!({
        "agent": player.fingerprint,
        "rules": rules,
        "seed": seed,
        "autopsy": AutopsySettings { judge: Some(judge.fingerprint.clone()), ..settings.clone() },
    });
    // A finished autopsy keeps the judge that was the default in its day.
    if settings.judge.is_none() && !out.force && out.path.join(SUMMARY_FILE).exists() {
        let earlier = out.earlier_settings().unwrap_or_default();
        let named = store::read_json::<Autopsy>(&out.path.join(SUMMARY_FILE), FORMAT);
        if named.is_ok_and(|found| FORMER_JUDGES.contains(&found.judge.as_str())) {
            identity["autopsy"]["judge"] = earlier["autopsy"]["judge"].clone();
        }
    }
    let files = [DEATHS_FILE, REPORT_FILE, SUMMARY_FILE];
    let claim = Claim::new("autopsy", &identity, &files);
    let reads = [&player.files[..], &judge.files].concat();
    let output = Output::claim(out, &claim.reading(reads), Shard::WHOLE)?;
    if files.iter().all(|name| output.join(name).exists()) {
        progress.note(&format!("{} already holds this autopsy", output.path().display()));
        return store::read_json(&output.join(SUMMARY_FILE), FORMAT);
    }
    let examined = examine((player, &judge), rules, (settings, &splitting), seed, progress);
    if examined.is_err() && !output.join(DEATHS_FILE).exists() {
        // With nothing to keep, the folder is left free for a try with a larger budget.
        store::remove(&output.join(store::IDENTITY_FILE))?;
    }
    let (found, deaths) = examined?;
    let table = table::to_parquet(&deaths, rules)
        .map_err(|cause| failure!("cannot encode {DEATHS_FILE}: {cause}"))?;
    store::write(&output.join(DEATHS_FILE), &table)?;
    store::write(
        &output.join(REPORT_FILE),
        page::html(&found, &deaths, judge.knows_risk).as_bytes(),
    )?;
    store::write_json(&output.join(SUMMARY_FILE), FORMAT, &found)?;
    Ok(found)
}

fn examine(
    (player, judge): (&Player, &Player),
    rules: Rules,
    (settings, splitting): (&AutopsySettings, &EvalSettings),
    seed: u64,
    progress: &dyn Progress,
) -> Result<(Autopsy, Vec<Death>)> {
    let job = Job::new(&**player, player.name(), rules, splitting, seed, progress);
    let method = match settings.retrace {
        true => (Purpose::Report, Focus::Danger),
        false => (Purpose::Autopsy, Focus::Rarity),
    };
    let Deaths { mut result, met: deaths_met, replicas: count, endings } = match rules.scoring() {
        Some(scoring) => lost_games::find(job, scoring, splitting, method.0, settings.deaths)?,
        None => split_for_deaths(job, splitting, method, settings.deaths)?,
    };
    result.warnings.extend(player.blind_spots(rules));

    let done = AtomicU64::new(0);
    let deaths = endings.par_iter().map(|(replica, ending)| {
        let done = done.fetch_add(1, Ordering::Relaxed);
        progress.update("judging", done, endings.len() as u64, &|| "deaths".into());
        Death::judged(judge, rules, *replica, ending)
    });
    let deaths = deaths.collect::<Result<Vec<_>>>()?;

    let kinds = summary::kinds(&deaths, count, rules, judge.knows_risk);
    let found =
        Autopsy { result, judge: judge.name().into(), deaths: deaths.len(), deaths_met, kinds };
    Ok((found, deaths))
}

/// Keeps about `most` of the deaths that splitting meets.
fn split_for_deaths(
    job: Job,
    settings: &EvalSettings,
    method: (Purpose, Focus),
    most: usize,
) -> Result<Deaths> {
    let coroner = |index: usize, replicas| {
        Coroner::new(
            job.rules,
            Purpose::Autopsy.stream(job.seed, index as u64),
            most.div_ceil(replicas),
        )
    };
    let Followed { result, burn_in, witnesses } = evaluate::follow(job, settings, method, coroner)?;
    let total: f64 = witnesses.iter().map(|(_, deaths)| deaths).sum();
    if total == 0.0 {
        return Err(failure!("no board of {} died; allow a larger budget", job.name));
    }
    let (replicas, met) = (witnesses.len(), witnesses.iter().map(|own| own.0.met).sum());
    let mut endings = Vec::new();
    for (index, (coroner, deaths)) in witnesses.into_iter().enumerate() {
        let own = coroner.endings(burn_in, deaths / total);
        endings.extend(own.into_iter().map(|ending| (index, ending)));
    }
    endings.sort_by(|a, b| b.1.weight.total_cmp(&a.1.weight));
    Ok(Deaths { result, met, replicas, endings })
}
