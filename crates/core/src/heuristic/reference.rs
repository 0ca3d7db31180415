//! Tests against other programs' answers. tests/data/README.md names the sources.

use serde_json::Value;

use super::{FeatureSet, catalogue::THESIS, linear::dot, published, thesis};
use crate::{
    agent::Agent,
    game::{Board, Piece, Position, Rules},
};

fn cases(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn numbers(list: &Value) -> Vec<f32> {
    serde_json::from_value(list.clone()).unwrap()
}

#[test]
fn every_placement_matches_mdptetris() {
    let bcts = published("bcts").unwrap();
    let mut checked = 0;
    for case in cases(include_str!("../../tests/data/placements.jsonl")) {
        let overflow = serde_json::from_value(case["overflow"].clone()).unwrap();
        let rules = Rules::new(case["height"].as_u64().unwrap() as u32, overflow).unwrap();
        let board: Board = case["board"].as_str().unwrap().parse().unwrap();
        let piece: Piece = case["piece"].as_str().unwrap().parse().unwrap();
        let scores = bcts.score(rules, &[Position::new(board, piece)])[0];
        let all = case["placements"].as_array().unwrap();
        assert_eq!(all.len(), piece.placements().len());
        for expected in all {
            let placement = piece
                .placements()
                .iter()
                .find(|&p| {
                    expected["shape"] == piece.shape(p).text && expected["column"] == p.column()
                })
                .unwrap();
            let landing = rules.land(&board, piece, placement);
            assert_eq!(landing.is_none(), expected["game_over"] == true, "{expected}");
            assert_eq!(landing.is_none(), scores.get(placement).is_none(), "{expected}");
            if let Some(landing) = landing {
                let features = numbers(&expected["features"]);
                assert_eq!(expected["lines"], landing.lines);
                assert_eq!(expected["after"], landing.board.to_string());
                assert_eq!(FeatureSet::Dt.values(rules, &landing), features, "{expected}");
                assert_eq!(scores.get(placement), Some(dot(&bcts.weights(), &features)));
            }
            checked += 1;
        }
    }
    assert_eq!(checked, 1586);
}

#[test]
fn every_thesis_feature_matches_tetrisbot() {
    let all = cases(include_str!("../../tests/data/thesis-features.jsonl"));
    assert_eq!(all.len(), 150);
    for case in all {
        let board: Board = case["board"].as_str().unwrap().parse().unwrap();
        let features = thesis::features(Rules::default(), &board);
        assert!(
            features
                .iter()
                .zip(numbers(&case["thesis15"]))
                .all(|(ours, theirs)| (ours - theirs).abs() < 1e-6),
            "{features:?} in {case}"
        );
        let cost = -dot(&published("thesis").unwrap().gains[THESIS], &features);
        assert!(
            (f64::from(cost) - case["thesis_cost"].as_f64().unwrap()).abs() < 2e-6,
            "{cost} in {case}"
        );
        assert_eq!(board.steps(3).map(|step| step as f32).to_vec(), numbers(&case["steps"]));

        let reduced = board.reduced(Board::MAX_HEIGHT);
        assert_eq!(reduced.steps(24), board.steps(3));
        assert!(reduced.heights().contains(&0) && reduced.holes() == [0; 10]);
    }
}
