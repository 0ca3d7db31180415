//! The stages that train no network: `tune`, `generate` and `autopsy`.

use serde_json::Value;

use super::Setup;
use crate::{
    Progress, Result,
    agent::{Player, usual},
    autopsy::{Autopsy, AutopsyJob, AutopsyOptions, AutopsySettings},
    dataset::{GenerateJob, GenerateOptions, GenerateSettings, Generated},
    error::usage,
    game::Rules,
    options::patched,
    tune::{self, TuneOptions, TuneSettings, Tuned},
};

/// Evolves a heuristic's weights from random ones, and writes them to the file `out`.
pub fn tune(options: &TuneOptions, setup: &Setup, progress: &dyn Progress) -> Result<Tuned> {
    let (out, rules) = (setup.whole("tune")?, setup.rules.over(Rules::default())?);
    let settings = options.resolve(TuneSettings::for_rules(rules));
    settings.refuse_idle(&options.given(), rules)?;
    tune::run(&settings, rules, setup.seed(), &out, progress)
}

/// Labels self-play with a teacher's choices, and writes the dataset in `out`.
pub fn generate(
    options: &GenerateOptions,
    setup: &Setup,
    progress: &dyn Progress,
) -> Result<Generated> {
    let (out, shard) = setup.shared("generate")?;
    let mut agents = setup.players(options.teacher.iter().chain(&options.player), progress)?;
    let mut given = setup.rules;
    if options.teacher.is_none() {
        // A teacher that nobody named does not choose the rules.
        let rules = Player::settle_rules(&mut agents, given)?;
        agents.splice(..0, setup.players([&usual::teacher(rules).into()], progress)?);
        given = rules.into();
    }
    let rules = Player::settle_rules(&mut agents, given)?;
    let (teacher, player) = (agents.remove(0), agents.pop());
    let settings = options.over(GenerateSettings::default());
    GenerateJob { teacher, player, settings, rules, seed: setup.seed() }.run(&out, shard, progress)
}

/// Finds why an agent dies, and writes `deaths.parquet`, `summary.json` and `report.html` in `out`.
///
/// Unless it is stopped by the clock, the same seed gives the same figures at any thread count.
pub fn autopsy(
    options: &AutopsyOptions,
    setup: &Setup,
    progress: &dyn Progress,
) -> Result<Autopsy> {
    let out = setup.whole("autopsy")?;
    let agent = options.agent.as_ref().ok_or_else(|| usage!("autopsy needs an agent"))?;
    let mut players = setup.players([agent], progress)?;
    let rules = Player::settle_rules(&mut players, setup.rules)?;
    let resolve = |defaults: &Value| {
        let settings = options.over(patched(AutopsySettings::default(), &defaults["autopsy"]));
        AutopsyJob::new(players[0].clone(), settings, rules, setup.seed())
    };
    out.job(resolve, AutopsyJob::identity)?.run(&out, progress)
}
