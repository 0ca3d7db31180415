//! The core as a guest in another program.

use std::{
    error::Error as _,
    io,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use minolab_core::{
    Call, Error, ErrorKind, Setup, Silent,
    agent::{Agent, Fallible, Player, Scores},
    dataset::{Dataset, GenerateOptions, Labels, Split},
    env::Env,
    evaluate::{EvalSettings, Measurement, Method, measure},
    game::{Dealer, Overflow, Position, Rules},
    network::Network,
};

fn rules() -> Rules {
    Rules::new(6, Overflow::FitFirst).unwrap()
}

fn measured(agent: &dyn Agent, method: Method) -> minolab_core::Result<Measurement> {
    let mut settings = EvalSettings::default();
    (settings.method, settings.moves) = (method, Some(800_000));
    measure(agent, "agent", rules(), &settings, 0, &Silent)
}

fn label(teacher: &Player, rules: Rules, folder: &std::path::Path) -> minolab_core::Result<()> {
    let (mut options, mut setup) = (GenerateOptions::default(), Setup::new(folder));
    (options.teacher, options.samples, setup.rules) =
        (Some(teacher.clone().into()), Some(4000), rules.into());
    minolab_core::generate(&options, &setup, &Silent).map(drop)
}

/// `bcts`, until its `calls`-th call.
fn failing_after(calls: usize) -> impl Agent {
    let (bcts, made) = (Player::load("bcts").unwrap(), AtomicUsize::new(0));
    Fallible::new(move |rules, positions: &[Position]| {
        match made.fetch_add(1, Ordering::Relaxed) < calls {
            true => Ok(bcts.score(rules, positions)),
            false => Err(io::Error::from(io::ErrorKind::TimedOut)),
        }
    })
}

#[test]
fn an_agents_error_ends_the_work_and_comes_back_as_the_source() {
    let folder = tempfile::tempdir().unwrap();
    let errors = [Method::Auto, Method::Play, Method::Splitting]
        .map(|method| measured(&failing_after(20), method).unwrap_err());
    let labelling =
        label(&Player::new("own", failing_after(20)), rules(), folder.path()).unwrap_err();
    for error in errors.into_iter().chain([labelling]) {
        let source = error.source().and_then(|source| source.downcast_ref::<io::Error>());
        assert_eq!(
            (error.kind(), source.map(io::Error::kind)),
            (ErrorKind::Agent, Some(io::ErrorKind::TimedOut))
        );
    }
    assert!(!folder.path().join("train/00000.parquet").exists());
}

#[test]
fn a_hybrid_of_ones_own_agent_plays_as_that_of_a_built_in_network() {
    let policy = Player::load("policy").unwrap();
    let logits = Fallible::new(move |rules, positions: &[Position]| {
        Ok::<_, io::Error>(policy.score(rules, positions))
    });
    let own = Player::hybrid("own", logits, "rerank=dt10,top-p=0.9").unwrap();
    let built_in = Player::load("policy,rerank=dt10,top-p=0.9").unwrap();
    let mut settings = EvalSettings::default();
    settings.games = Some(30);
    let [own, built_in] = [own, built_in]
        .map(|player| measure(&*player, "", rules(), &settings, 0, &Silent).unwrap());
    assert_eq!(
        (own.mean_lines, own.mean_candidates),
        (built_in.mean_lines, built_in.mean_candidates)
    );
    assert!(own.mean_candidates > Some(1.0));
}

#[test]
fn one_large_batch_on_this_thread_gives_the_same_figures() {
    let (bcts, here) = (Player::load("bcts").unwrap(), std::thread::current().id());
    for method in [Method::Play, Method::Splitting] {
        let largest = AtomicUsize::new(0);
        let batched = Fallible::new(|rules, positions: &[Position]| {
            assert_eq!(std::thread::current().id(), here);
            largest.fetch_max(positions.len(), Ordering::Relaxed);
            Ok::<_, io::Error>(bcts.score(rules, positions))
        });
        let (found, expected) = (
            measured(&batched.in_batches_of(4096), method).unwrap(),
            measured(&*bcts, method).unwrap(),
        );
        assert_eq!((found.mean_lines, found.ci95), (expected.mean_lines, expected.ci95));
        assert!(largest.into_inner() > if method == Method::Play { 100 } else { 1000 });
    }
}

#[test]
fn cancelling_one_call_leaves_others_running() {
    /// Cancels a call once it is asked, and has another run meanwhile.
    struct Canceller(Call, Mutex<Vec<bool>>);
    impl Agent for Canceller {
        fn score(&self, _: Rules, positions: &[Position]) -> Vec<Scores> {
            self.0.cancel();
            let other = || Call::new().run(|| measured(&*Player::load("bcts")?, Method::Play));
            let outcome = std::thread::spawn(other).join().unwrap();
            self.1.lock().unwrap().push(outcome.is_ok());
            vec![Scores::NONE; positions.len()]
        }
    }
    let agent = Canceller(Call::new(), Mutex::default());
    assert!(matches!(agent.0.run(|| measured(&agent, Method::Play)), Err(Error::Interrupted)));
    assert!(agent.1.lock().unwrap().iter().all(|&finished| finished));
    assert!(measured(&*Player::load("bcts").unwrap(), Method::Play).is_ok());
}

#[test]
fn errors_keep_their_kind_and_source() {
    let folder = tempfile::tempdir().unwrap();
    let damaged = folder.path().join("damaged.json");
    std::fs::write(&damaged, "{").unwrap();
    for (path, kind) in [(folder.path(), ErrorKind::Io), (&damaged, ErrorKind::Data)] {
        let error = Player::load(path.to_str().unwrap()).map(drop).unwrap_err();
        assert_eq!((error.kind(), error.source().is_some()), (kind, kind == ErrorKind::Io));
    }
    assert!(matches!(Call::new().run(|| Player::load("nobody").map(drop)), Err(Error::Usage(_))));
}

#[test]
fn a_dataset_gives_back_its_own_teachers_choices_in_any_order() {
    let (folder, policy) = (tempfile::tempdir().unwrap(), Network::load("policy").unwrap());
    label(&Player::new("own", failing_after(usize::MAX)), rules(), folder.path()).unwrap();
    let (dataset, bcts) = (Dataset::open(folder.path()).unwrap(), Player::load("bcts").unwrap());
    let [in_order, shuffled] = [None, Some(1)].map(|seed| {
        let mut rows = Vec::new();
        for batch in dataset.batches(Split::Train, 1000, seed).unwrap().within(120_000) {
            let batch = batch.unwrap();
            let (scores, targets) =
                (bcts.score(rules(), batch.positions()), batch.targets(Labels::Soft));
            for ((action, scores), target) in batch.actions().zip(scores).zip(targets) {
                assert_eq!(Some(action), scores.best());
                assert!(target.iter().all(|&share| share <= target[action.action()]));
            }
            assert_eq!(
                policy.run(batch.positions()).unwrap().len(),
                policy.outputs() * batch.positions().len()
            );
            rows.extend(
                batch.positions().iter().map(|row| (*row.board.columns(), row.piece.index())),
            );
        }
        rows
    });
    assert!(in_order.len() == 3600 && in_order != shuffled);
    let sorted = |mut rows: Vec<_>| {
        rows.sort_unstable();
        rows
    };
    assert_eq!(sorted(in_order), sorted(shuffled));
}

#[test]
fn targets_cover_the_actions_that_hold() {
    let (folder, rules) = (tempfile::tempdir().unwrap(), rules().with_hold(true));
    label(&Player::load("bcts").unwrap(), rules, folder.path()).unwrap();
    let batches = Dataset::open(folder.path()).unwrap().batches(Split::Train, 1000, None).unwrap();
    let batch = batches.mirror(true).next().unwrap().unwrap();
    assert!(batch.actions().filter(|action| action.holds()).count() > 100);
    for (action, target) in batch.actions().zip(batch.targets(Labels::Soft)) {
        assert!(target.len() == 80 && (target.iter().sum::<f32>() - 1.0).abs() < 1e-4);
        assert!(target.iter().all(|&share| share <= target[action.action()]));
    }
}

#[test]
fn a_network_gives_the_same_outputs_with_a_preview_that_it_does_not_see() {
    let network = Network::load("scorer-bag").unwrap();
    let [blind, shown] = [0, 5].map(|shown| {
        let env =
            Env::new(network.rules().with_dealer(Dealer::Bag, shown).unwrap(), 0..20).unwrap();
        let inputs = network.encoder().encode(env.positions()).unwrap();
        (inputs, network.run(env.positions()).unwrap())
    });
    assert!(blind == shown);
}

#[test]
fn a_judge_of_afterstates_holds_and_its_error_ends_the_work() {
    let low = Fallible::of_afterstates(|_, left| {
        let cost = |heights: [u32; 10]| heights.iter().map(|own| (own * own) as f32).sum::<f32>();
        Ok::<_, io::Error>(left.iter().map(|(_, board, _)| -cost(board.heights())).collect())
    });
    let mut settings = EvalSettings::default();
    settings.games = Some(200);
    let lines = |hold| {
        measure(&low, "", rules().with_hold(hold), &settings, 0, &Silent).unwrap().mean_lines
    };
    assert!(lines(true).unwrap() > 1.5 * lines(false).unwrap());

    let short = Fallible::of_afterstates(|_, _| Ok::<_, io::Error>(vec![0.0]));
    let error = measured(&short, Method::Play).unwrap_err();
    assert!(error.kind() == ErrorKind::Agent && error.to_string().contains("it scored 1 of"));
}
