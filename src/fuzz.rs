//! Seeded mutation of valid input to every parser that we wrote. None may panic, and whatever is
//! accepted must be usable. `MINOLAB_FUZZ_ROUNDS` sets the rounds for each parser.

use rand::{RngExt, seq::IndexedRandom};

use crate::{
    agent::{Player, Source, on_cpu},
    dataset::{Corpus, Labels, Split},
    game::{Board, Generator, Piece, Position, Purpose, Rules},
    guard,
    heuristic::WeightsFile,
    network::{Architecture, Model},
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

fn plays(player: &Player, board: Board) -> bool {
    let rules =
        player.made_for().unwrap_or(Rules::new(Board::MAX_HEIGHT, Default::default()).unwrap());
    player.explain(rules, Position::new(board, Piece::O)).placements.len() == 9
}

#[test]
fn boards() {
    let player = Player::load("thesis-reduced").unwrap();
    for valid in [
        "#........./##.#######\n",
        "array([[1., 0., 0., 0., 0., 0., 0., 0., 0., 1.]], dtype=float32)",
    ] {
        fuzz_text(valid, |text| text.parse().is_ok_and(|board| plays(&player, board)));
    }
}

#[test]
fn specs() {
    fuzz_text("mlp:64x2,32", |text| {
        text.parse::<Architecture>().is_ok_and(|arch| arch.hidden_layers() > 0)
    });
    for valid in [
        "dt10,depth=1,shortlist=3",
        "bcts,search=mcts,nodes=9,exploration=2",
        "tests/data/v1/steps.safetensors,rerank=bcts,min-p=0.01",
    ] {
        fuzz_text(valid, |text| {
            Player::load(text).is_ok_and(|player| plays(&player, Board::EMPTY))
        });
    }
}

#[test]
fn weights() {
    let usable =
        |file| plays(&Player::of("", Source::Heuristic(file), &on_cpu).unwrap(), Board::EMPTY);
    fuzz_text(include_str!("../tests/data/v1/weights.json"), |text| {
        WeightsFile::parse(text).is_ok_and(usable)
    });
}

#[test]
fn model_headers() {
    let file = include_bytes!("../tests/data/v1/risk.safetensors");
    let (header, data) =
        file[8..].split_at(u64::from_le_bytes(*file.first_chunk().unwrap()) as usize);
    fuzz(header, |header| {
        let model =
            Model::from_bytes(&[&(header.len() as u64).to_le_bytes(), header, data].concat());
        model.is_ok_and(|model| {
            plays(&Player::of("", Source::Model(model), &on_cpu).unwrap(), Board::EMPTY)
        })
    });
}

#[test]
fn manifests_and_parquet_files() {
    let folder = tempfile::tempdir().unwrap();
    let shard = include_bytes!("../datasets/sample/test/00000.parquet");
    for split in Split::ALL.map(|split| folder.path().join(split.to_string())) {
        crate::store::write(&split.join("00000.parquet"), shard).unwrap();
    }
    let teacher = Player::load("dt10").unwrap();
    let reads = |file: &str, data: &str, split, bytes: &[u8]| {
        std::fs::write(folder.path().join(file), bytes).unwrap();
        Corpus::open(&[folder.path().join(data)], None, None)
            .and_then(|corpus| corpus.agreement(split, &*teacher, Labels::Soft))
            .is_ok()
    };
    fuzz(include_bytes!("../datasets/sample/manifest.json"), |bytes| {
        reads("manifest.json", "", Split::Test, bytes)
    });
    fuzz(shard, |bytes| reads("own.parquet", "own.parquet", Split::Train, bytes));
}
