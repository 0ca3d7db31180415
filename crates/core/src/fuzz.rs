//! Seeded mutation of valid input to every parser that we wrote. None may panic, and whatever is
//! accepted must be usable and must read back the same once written.
//! `MINOLAB_FUZZ_ROUNDS` sets the rounds for each parser.

use rand::{RngExt, seq::IndexedRandom};

use crate::{
    agent::{Player, Source, on_cpu},
    dataset::{Corpus, Labels, Split},
    game::{Board, Generator, Piece, Position, Purpose, Rules},
    guard,
    heuristic::WeightsFile,
    network::{Architecture, Model},
    pipeline::Config,
    settings,
};

const SPLICES: [&str; 20] = [
    "0",
    "-1",
    "99999999999999999999",
    "18446744073709551615",
    "4294967296",
    "1e999",
    "1e-45",
    "NaN",
    "null",
    "[]",
    "{}",
    "\"\"",
    ",",
    "=",
    "x",
    "/",
    "é",
    "\u{feff}",
    "\n",
    "..",
];

fn mutate(valid: &[u8], generator: &mut Generator) -> Vec<u8> {
    let mut bytes = valid.to_vec();
    for _ in 0..generator.random_range(1..=3) {
        let start = generator.random_range(0..=bytes.len());
        let mut end = bytes.len().min(start + generator.random_range(0..4));
        let new = match generator.random_range(0..4) {
            0 => vec![generator.random()],
            1 => bytes[start..].iter().take(12).copied().collect(),
            2 => Vec::new(),
            _ => {
                end =
                    start + bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
                SPLICES.choose(generator).unwrap().as_bytes().to_vec()
            }
        };
        bytes.splice(start..end, new);
    }
    bytes
}

/// `parse` says whether it accepted its input.
fn fuzz(valid: &[u8], parse: impl Fn(&[u8]) -> bool) {
    let rounds =
        std::env::var("MINOLAB_FUZZ_ROUNDS").map_or(1500, |rounds| rounds.parse().unwrap());
    let mut generator = Purpose::Probe.stream(0, 0);
    assert!(parse(valid));
    let mut refused = 0;
    for _ in 0..rounds {
        let input = mutate(valid, &mut generator);
        let accepted = guard::catch(|| parse(&input))
            .unwrap_or_else(|cause| panic!("{cause} on {}", input.escape_ascii()));
        refused += u32::from(!accepted);
    }
    assert!(refused > 0);
}

fn fuzz_text(valid: &str, parse: impl Fn(&str) -> bool) {
    fuzz(valid.as_bytes(), |bytes| parse(&String::from_utf8_lossy(bytes)));
}

fn assert_plays(player: &Player, board: Board) {
    let rules =
        player.made_for().unwrap_or(Rules::new(Board::MAX_HEIGHT, Default::default()).unwrap());
    let explained = player.explain(rules, Position::new(board, Piece::O)).unwrap();
    let scores = explained.placements.iter().filter_map(|placement| placement.score);
    assert!(!scores.clone().any(f32::is_nan));
}

#[test]
fn boards() {
    let player = Player::load("thesis-reduced").unwrap();
    for valid in [
        "#........./##.#######\n",
        "|G_________|\n|GG_GGGGGGG|\n+----------+\n 0123456789",
        "array([[1., 0., 0., 0., 0., 0., 0., 0., 0., 1.]], dtype=float32)",
        "[[True, False, 0, 0, 0,\n 0, 0, 0, 0, 7], [1, 1, 0, 3, 4, 5, 6, 7, 1, 1]]",
        "[7, 3, 3, 0, 1, 1, 1, 3, 3, 1]",
        "https://fumen.zui.jp/?v115@RhA8IeB8AeG8JeAgH",
    ] {
        fuzz_text(valid, |text| {
            let Ok(board) = text.parse::<Board>() else { return false };
            for written in [board.to_string(), format!("{:?}", board.columns())] {
                assert_eq!(written.parse::<Board>().unwrap(), board);
            }
            assert_plays(&player, board);
            true
        });
    }
}

#[test]
fn counts_and_shares() {
    for valid in ["1_500k", "2.5e6"] {
        fuzz_text(valid, |text| {
            let count = settings::count(text);
            count
                .inspect(|&count| assert_eq!(settings::count(&count.to_string()), Ok(count)))
                .is_ok()
        });
    }
    fuzz_text("99.9%", |text| {
        let share = settings::share(text);
        share.inspect(|&share| assert_eq!(settings::share(&share.to_string()), Ok(share))).is_ok()
    });
}

#[test]
fn configs() {
    fuzz_text("seed = 7\ntop_p_sweep = ['50%']\n[train]\nlr = 0.001\nbatch-size = '1k'", |text| {
        let parse = |text: &str| Config::parse(None, text, Default::default(), &Default::default());
        let Some(config) = parse(text).ok().filter(|own| own.check_new().is_ok()) else {
            return false;
        };
        assert_eq!(parse(&config.to_toml().unwrap()), Ok(config));
        true
    });
}

#[test]
fn specs() {
    fuzz_text("mlp:64x2,32", |text| {
        let arch = text.parse::<Architecture>();
        arch.inspect(|arch| assert_eq!(&arch.to_string().parse::<Architecture>().unwrap(), arch))
            .is_ok()
    });
    for valid in [
        "dt10,depth=1,shortlist=3",
        "bcts,search=mcts,nodes=9,exploration=2",
        "../../tests/data/v1/steps.safetensors,rerank=lee,min-p=1%",
    ] {
        fuzz_text(valid, |text| {
            Player::load(text).inspect(|player| assert_plays(player, Board::EMPTY)).is_ok()
        });
    }
}

#[test]
fn weights() {
    for valid in [
        include_str!("../../../tests/data/v1/weights.json"),
        r#"{"weights": {"holes": -4, "bumpiness": -0.5, "deep_pits": -2}, "reduced": false}"#,
    ] {
        fuzz_text(valid, |text| {
            let Ok(file) = WeightsFile::parse(text) else { return false };
            let written = serde_json::to_string(&file).unwrap();
            assert_eq!(WeightsFile::parse(&written).unwrap().heuristic, file.heuristic);
            assert_plays(&Player::of("", Source::Heuristic(file), &on_cpu).unwrap(), Board::EMPTY);
            true
        });
    }
}

#[test]
fn model_headers() {
    let file = include_bytes!("../../../tests/data/v1/risk.safetensors");
    let (header, data) =
        file[8..].split_at(u64::from_le_bytes(*file.first_chunk().unwrap()) as usize);
    fuzz(header, |header| {
        let model =
            Model::from_bytes(&[&(header.len() as u64).to_le_bytes(), header, data].concat());
        let Ok(model) = model else { return false };
        assert_eq!(Model::from_bytes(&model.to_bytes()).as_ref(), Ok(&model));
        assert_plays(&Player::of("", Source::Model(model), &on_cpu).unwrap(), Board::EMPTY);
        true
    });
}

#[test]
fn manifests_and_parquet_files() {
    let folder = tempfile::tempdir().unwrap();
    let shard = include_bytes!("../../../datasets/sample/test/00000.parquet");
    for split in Split::ALL.map(|split| folder.path().join(split.to_string())) {
        crate::store::write(&split.join("00000.parquet"), shard).unwrap();
    }
    let teacher = Player::load("dt10").unwrap();
    let reads = |file: &str, data: &str, split, bytes: &[u8]| {
        std::fs::write(folder.path().join(file), bytes).unwrap();
        let Ok(corpus) = Corpus::open(&[folder.path().join(data)], Default::default()) else {
            return false;
        };
        let agreement = corpus.agreement(split, &*teacher, Labels::Soft);
        agreement.inspect(|found| assert_eq!(found.rows, corpus.rows(split))).is_ok()
    };
    fuzz(include_bytes!("../../../datasets/sample/manifest.json"), |bytes| {
        reads("manifest.json", "", Split::Test, bytes)
    });
    fuzz(shard, |bytes| reads("own.parquet", "own.parquet", Split::Test, bytes));
}
