//! The same options give the same job as flags, in a config file and from Rust. Python's turn is in
//! `tests/python/test_jobs.py`.

use minolab::{
    EvaluateOptions, Setup, Silent,
    agent::Player,
    autopsy::AutopsyOptions,
    compare::CompareOptions,
    dataset::GenerateOptions,
    evaluate::{EvalSettings, measure},
    game::{Dealer, Objective, RuleChoices, Rules},
    learn::{DeviceChoice, ImproveOptions, TrainOptions},
    pipeline::RunOptions,
    tune::TuneOptions,
};
use serde_json::Value;

use crate::support::{Lab, list, number};

/// Each stage with what it is given, its options, and where `run` keeps its job. They set all that the
/// presets of `run` do, and leave the rest to the defaults.
const STAGES: [(&str, &str, &str); 7] = [
    ("tune", "generations=2 population=6 games=3", "heuristic.json"),
    ("generate --teacher run/heuristic.json", "samples=2000", "data"),
    ("train --data run/data", "input='steps' epochs=1 batch_size=64", "network"),
    ("improve", "backups=640 reviews=1 arch='mlp:4' heuristic='dt10'", "champion"),
    ("eval dt10", "games=4 moves=20000 precision=0.5", ""),
    ("compare --data run/data", "samples_seen=64 seeds=1 games=2", ""),
    ("autopsy random", "deaths=16 moves=20000", ""),
];

fn job(lab: &Lab, out: &str) -> Value {
    let file = if lab.path(out).is_dir() { format!("{out}/identity.json") } else { out.into() };
    let settings = lab.read_json(&file)["settings"].take();
    assert!(settings.is_object(), "{file}");
    settings
}

fn from_rust(lab: &Lab, stage: &str, rules: RuleChoices) -> minolab::Result<()> {
    let (mut setup, data) =
        (Setup::new(lab.path(&format!("rust-{stage}"))), vec![lab.path("run/data")]);
    (setup.rules, setup.seed, setup.devices) = (rules, Some(3), vec![DeviceChoice::Cpu]);
    macro_rules! call {
        ($stage:ident, $Options:ty, $($($key:ident).+ = $value:expr),+) => {{
            let mut options = <$Options>::default();
            $(options.$($key).+ = $value.into();)+
            minolab::$stage(&options, &setup, &Silent).map(drop)
        }};
    }
    let agent = |name: &str| minolab::agent::AgentChoice::from(name);
    let teacher = agent(lab.path("run/heuristic.json").to_str().unwrap());
    let mlp = "mlp:4".parse().ok();
    match stage {
        "tune" => call!(tune, TuneOptions, generations = 2, population = 6, games = 3),
        "generate" => call!(generate, GenerateOptions, teacher = teacher, samples = 2000),
        "train" => call!(
            train,
            TrainOptions,
            data = data,
            input = minolab::network::Input::Steps,
            recipe.epochs = 1,
            recipe.batch_size = 64
        ),
        "improve" => call!(
            improve,
            ImproveOptions,
            backups = 640,
            reviews = 1,
            arch = mlp,
            heuristic = "dt10".to_owned()
        ),
        "eval" => call!(
            evaluate,
            EvaluateOptions,
            agents = [agent("dt10")],
            eval.games = 4,
            eval.moves = 20_000,
            eval.precision = 0.5
        ),
        "compare" => call!(
            compare,
            CompareOptions,
            data = data,
            samples_seen = vec![64],
            seeds = 1,
            eval.games = 2
        ),
        "autopsy" => {
            call!(autopsy, AutopsyOptions, agent = agent("random"), deaths = 16, moves = 20_000)
        }
        _ => call!(run, RunOptions, config = lab.path("run.toml")),
    }
}

#[test]
fn every_stage_has_one_job_for_lines_and_for_points() {
    for objective in [Objective::Lines, Objective::Points] {
        let (lab, mut rules) = (Lab::new(), RuleChoices::default());
        (rules.height, rules.objective) = (Some(5), Some(objective));
        let common = format!("--height 5 --objective {objective} --seed 3");
        let name = |command: &'static str| command.split(' ').next().unwrap();
        let sections = STAGES[..5].iter().map(|(command, options, _)| {
            format!("[{}]\n{}\n", name(command), options.replace(' ', "\n"))
        });
        lab.write("run.toml", format!("top_p_sweep = []\n{}", sections.collect::<String>()));
        lab.ok(&format!("run --config run.toml {common} --out run"));
        from_rust(&lab, "run", rules).unwrap();
        assert_eq!(job(&lab, "run"), job(&lab, "rust-run"));

        for (command, options, in_run) in STAGES {
            let (stage, flags) = (name(command), options.replace(' ', " --").replace('\'', ""));
            lab.ok(&format!("{command} --{flags} {common} --out {stage}"));
            from_rust(&lab, stage, rules).unwrap();
            let typed = job(&lab, stage);
            assert_eq!(typed, job(&lab, &format!("rust-{stage}")), "{stage}");
            if !in_run.is_empty() {
                assert_eq!(typed, job(&lab, &format!("run/{in_run}")), "{stage}");
            }
        }
        assert_eq!(job(&lab, "eval")["eval"], job(&lab, "run")["eval"]);
        assert_eq!(list(&job(&lab, "compare")["compare"]["family"]).len(), 3);
    }
}

#[test]
fn flags_are_taken_as_sweep_agents_write_them() {
    let lab = Lab::with_data();
    let sweep = "compare --data data --games 2 --out sweep";
    lab.ok(&format!("{sweep} --family mlp:2,cnn:1 --hidden-layers 1,2 --samples-seen 64 --seeds 1 --no-hybrid --mirror on --seed 1"));
    let before = job(&lab, "sweep");
    let log = lab.ok(&format!(
        "{sweep} --family=['mlp:2','cnn:1'] --hidden_layers=[1,2] --samples_seen=64.0 --seeds=1 --no_hybrid=True --mirror=True --seed=1.0 --height=6.0 --hold False --force=False --rerank=None"
    ));
    assert!(log.contains("skipping 4 finished cells") && job(&lab, "sweep") == before, "{log}");
    let found = lab.json("eval tuned --hold=True --height 5 --games 1 --each_game True");
    assert!(found["rules"]["hold"] == true && found["results"][0]["game_lines"].is_array());
    lab.fails(&format!("{sweep} --batch_size=8 --force=False"), 1, "add --force");
    lab.fails("eval tuned --hold=maybe", 2, "--hold");
}

#[test]
fn every_stored_file_names_the_release_and_no_path() {
    let lab = Lab::new();
    lab.write("tiny.toml", crate::support::TINY_RUN);
    lab.ok("run --config tiny.toml --out run");
    lab.ok("compare --vary data=run/data --vary from=none,run/network --samples-seen 64 --seeds 1 --games 2 --out run/sweep");
    for (path, bytes) in lab.tree("run") {
        let text = String::from_utf8_lossy(&bytes);
        assert!(!text.contains(lab.path("run").to_str().unwrap()), "{path:?}");
        if path
            .extension()
            .is_some_and(|kind| kind == "json" || kind == "toml" || kind == "safetensors")
        {
            assert!(text.contains(env!("CARGO_PKG_VERSION")), "{path:?}");
        }
    }
}

#[test]
fn measure_refuses_and_warns_as_the_command_does() {
    let mut settings = EvalSettings::default();
    settings.games = Some(2);
    let measured = |spec, rules| measure(&*Player::load(spec)?, "", rules, &settings, 0, &Silent);
    let refusal = measured("policy-deep", Rules::default()).unwrap_err().to_string();
    assert!(refusal.contains("use --height 10 or less"), "{refusal}");

    let mut rules = RuleChoices::default();
    (rules.height, rules.dealer, rules.pieces) = (Some(8), Some(Dealer::Bag), Some(50));
    let lab = Lab::new();
    for spec in ["policy", "policy,top-p=0.99"] {
        let ours = measured(spec, rules.over(Rules::default()).unwrap()).unwrap();
        let typed = &lab
            .json(&format!("eval {spec} --height 8 --dealer bag --pieces 50 --games 2"))["results"]
            [0];
        assert!(
            !ours.warnings.is_empty() && typed["warnings"] == Value::from(ours.warnings),
            "{typed}"
        );
        assert_eq!(ours.mean_lines, typed["mean_lines"].as_f64());
    }
}

#[test]
fn default_agents_follow_the_rules_and_named_ones_are_warned_of() {
    let lab = Lab::with_data();
    let points = "--height 8 --dealer bag --hold=false --pieces 100 --games 20";
    let results = lab.json(&format!(
        "eval policy,min-p=0 policy,min-p=0,rerank=tuned-points policy,min-p=0,rerank=tuned random,shortlist=1 tuned-points {points}"
    ));
    let score = |index: usize| number(&results["results"][index]["points_per_piece"]);
    assert!(score(0) == score(1) && score(0) != score(2) && score(3) == score(4), "{results}");
    let warnings = results["results"][2]["warnings"].to_string();
    assert!(warnings.contains("its reranker, tuned, was not tuned for points"), "{warnings}");

    let small = "--pieces 20 --height 6";
    for (line, warning) in [
        ("generate --teacher dt10,depth=1 --samples 100", "it was not tuned for points"),
        (
            "autopsy random --moves 2k --deaths 16 --judge dt10,depth=1",
            "--judge dt10,depth=1 was not tuned",
        ),
        (
            "improve --heuristic dt10 --shortlist 3 --backups 64 --arch mlp:2",
            "--heuristic dt10 was not tuned",
        ),
        (
            "eval tuned-points --dealer worst --adversary lee --games 1",
            "--adversary lee was not tuned",
        ),
        (
            "compare --data data --arch mlp:1 --samples-seen 1 --seeds 1 --games 1 --rerank lee",
            "--rerank lee was not",
        ),
    ] {
        let log = lab.ok(&format!("{line} {small} --force --out out"));
        assert!(log.contains(warning), "{line}: {log}");
    }
    let sweep = lab.json(&format!(
        "compare --data data --arch mlp:1 --samples-seen 1 --seeds 1 --games 1 {small} --out sweep"
    ));
    assert_eq!(sweep["reranker"]["agent"], "tuned-points");
}

#[test]
fn varied_data_must_share_rules_and_keep_their_contents() {
    let lab = Lab::new();
    let generate = "generate --teacher dt10 --samples 500 --force";
    for flags in [
        "--height 5 --out a",
        "--height 5 --seed 1 --out b",
        "--height 4 --out low",
        "--height 5 --pieces 20 --out c",
        "--height 5 --pieces 20 --points 1,2,3,4 --out d",
    ] {
        lab.ok(&format!("{generate} {flags}"));
    }
    let sweep = "compare --arch mlp:1 --samples-seen 1 --seeds 1 --games 1 --no-hybrid --out sweep";
    for (data, cause) in [
        ("--vary data=a,c", "objective"),
        ("--vary data=c,d", "points"),
        ("--data a --vary data=b,b+low", "height"),
    ] {
        lab.fails(&format!("{sweep} {data}"), 2, &format!("choose one with --{cause}"));
    }
    lab.ok(&format!("{sweep} --vary data=a,b"));
    lab.ok(&format!("{generate} --height 5 --seed 2 --out b"));
    lab.fails(
        &format!("{sweep} --vary data=a,b"),
        1,
        "has results for data=b, which held something else",
    );
    assert_eq!(list(&lab.json(&format!("{sweep} --vary data=a,b --force"))["rows"]).len(), 2);

    let train = "train --data a --arch mlp:1 --samples-seen 1 --force --out model";
    lab.ok(train);
    lab.ok(&format!("{sweep} --data a --vary from=none,model"));
    lab.ok(&format!("{train} --seed 1"));
    lab.fails(&format!("{sweep} --data a --vary from=none,model"), 1, "has results for from=model");
}
