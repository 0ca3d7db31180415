//! `run`: the whole pipeline. Each stage keeps its own folder, so each resumes by itself.

mod config;
mod report;
mod summary;

pub(crate) use config::{Config, Preset};

use self::summary::{CHAMPION, DATA, NETWORK, Summary};
use crate::{
    Destination, Progress, Result, Shard,
    agent::{Player, Source, on_cpu},
    dataset::generate,
    device::Device,
    evaluate::EvalSettings,
    learn::{ImproveSettings, improve, train},
    measured::{Cut, Gauge, trained_player},
    report::{PLOTS_FOLDER, REPORT_FILE, plot_files},
    store::{self, Claim, Format, Output},
    tune::tune,
};

const SUMMARY: Format = Format { name: "minolab-run", version: 1 };
const SUMMARY_FILE: &str = "summary.json";
const CONFIG_FILE: &str = "config.toml";
const HEURISTIC: &str = "heuristic.json";
const MEASUREMENTS: &str = "measurements";

fn measurement_file(name: &str) -> String {
    format!("{MEASUREMENTS}/{name}.json")
}

pub(crate) fn run(
    config: &Config,
    device: &Device,
    out: &Destination,
    progress: &dyn Progress,
) -> Result<Summary> {
    let (rules, seed) = (config.rules()?, config.seed);
    let earlier = out.earlier_settings().unwrap_or_default();
    let stored = config.as_stored(&earlier);
    let mut obeyed = config.clone();
    // An older release may have begun it with settings that would now be refused.
    if stored.is_some() {
        obeyed.eval = obeyed.eval.made_feasible(rules);
    }
    obeyed.check()?;
    let eval = &obeyed.eval;
    if config.improve.heuristic != config::EVOLVED {
        crate::progress::warn(progress, Source::load(&config.improve.heuristic)?.warnings());
    }
    let checkpoint = format!(".{HEURISTIC}.checkpoint");
    let writes = [
        SUMMARY_FILE,
        CONFIG_FILE,
        HEURISTIC,
        &checkpoint,
        DATA,
        NETWORK,
        CHAMPION,
        MEASUREMENTS,
        REPORT_FILE,
        PLOTS_FOLDER,
    ];
    let cuts: Vec<_> =
        [config.top_p].iter().chain(&config.top_p_sweep).copied().map(Cut::TopP).collect();
    let measurements = (["heuristic", "network", "champion"].map(String::from).into_iter())
        .chain(cuts.iter().map(Cut::to_string))
        .map(|name| measurement_file(&name));
    let identity = stored.cloned().unwrap_or_else(|| config.identity_after(&earlier));
    let claim = Claim::new("run", &identity, &writes)
        .writing_inside(measurements.chain(plot_files(&report::PLOTS)))
        .reading(config.files_read());
    let output = Output::claim(out, &claim, Shard::WHOLE)?;
    if output.join(CONFIG_FILE).exists() {
        progress.note(&format!("resuming {}; finished stages are kept", output.path().display()));
    }
    store::write(&output.join(CONFIG_FILE), config.to_toml()?.as_bytes())?;
    let stage = |number: usize, what: &str, name: &str| {
        progress.note(&format!("[{number}/5] {what}"));
        Destination::nested(output.join(name)).force(out.force)
    };
    let path_of = |name: &str| output.join(name).display().to_string();
    let kept = |name: &str| output.join(measurement_file(name));
    let gauge = Gauge { rules, settings: eval, unrecorded: None, seed, progress };

    let tuned =
        tune(&config.tune, rules, seed, &stage(1, "evolving a heuristic", HEURISTIC), progress)?;
    let teacher = Player::of(HEURISTIC, Source::from(tuned.heuristic.clone()), &on_cpu)?;
    generate(
        &teacher,
        &config.generate,
        rules,
        seed,
        &stage(2, "labelling its self-play", DATA),
        Shard::WHOLE,
        progress,
    )?;
    let trained = train(
        &[output.join(DATA)],
        &config.training(),
        None,
        seed,
        device,
        &stage(3, "training a network", NETWORK),
        progress,
    )?;

    stage(4, "measuring the heuristic, the network and the hybrid", MEASUREMENTS);
    let evolved = Player::of(&path_of(HEURISTIC), Source::from(tuned.heuristic.clone()), &on_cpu)?;
    let heuristic = gauge.measure(&kept("heuristic"), &evolved)?;
    let pupil = trained_player(&path_of(NETWORK), &output.join(NETWORK), device)?;
    let network = gauge.measure(&kept("network"), &pupil)?;
    let EvalSettings { precision, moves, .. } = *eval;
    let rough = eval.limited(precision.map(|_| 0.15), moves.map(|moves| (moves / 8).max(1000)));
    let rough = rough.made_feasible(rules);
    let mut hybrids = Vec::new();
    for &cut in &cuts {
        let gauge = if cut == cuts[0] { gauge } else { Gauge { settings: &rough, ..gauge } };
        let name = format!("{},rerank={},{cut}", pupil.name(), evolved.name());
        let hybrid = cut.hybrid(&name, &pupil, &evolved);
        hybrids.push((cut, gauge.measure(&kept(&cut.to_string()), &hybrid)?));
    }

    let shortlister = if config.improve.heuristic == config::EVOLVED {
        path_of(HEURISTIC)
    } else {
        config.improve.heuristic.clone()
    };
    let settings = ImproveSettings { heuristic: shortlister, ..config.improve.clone() };
    improve(
        &[],
        &settings,
        rules,
        seed,
        device,
        &stage(5, "training a network by self-play", CHAMPION),
        progress,
    )?;
    let player = trained_player(&path_of(CHAMPION), &output.join(CHAMPION), device)?;
    // Its decisions cost ten times the heuristic's, and its lead needs no fine measurement.
    let looser = eval.limited(precision.map(|precision| precision.max(0.07)), moves);
    let champion = Gauge { settings: &looser, ..gauge }.measure(&kept("champion"), &player)?;

    let hybrid = hybrids[0].1.clone();
    let summary = Summary {
        agreement: format!("The network agrees with {}.", trained.agreement_in_words()),
        unseen_agreement: trained.unseen_agreement,
        device: trained.device,
        rules,
        validation_agreement: trained.validation_agreement,
        heuristic,
        network,
        hybrid,
        champion,
        settings: config.clone(),
    };
    report::build(&summary, &tuned, &hybrids, output.path())?.write(output.path())?;
    store::write_json(&output.join(SUMMARY_FILE), SUMMARY, &summary)?;
    Ok(summary)
}
