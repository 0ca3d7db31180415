//! `report.html`: one offline page, in which a script steps through the games.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{
    Autopsy, Kind,
    judgement::{Death, Judged},
};
use crate::{
    evaluate::Measurement,
    game::{Board, Piece, Placement, Position, Rules},
    text::{percent, percent_within},
};

/// The games that are shown of each kind.
const GAMES: usize = 8;

/// What `placement` does, as words that follow "to".
fn action(rules: Rules, position: &Position, placement: Placement) -> String {
    let own = position.piece;
    match rules.piece_placed(position, placement) {
        Some(other) if placement.holds() => format!("hold the {own} and place the {other}"),
        Some(_) => format!("place the {own}"),
        None => format!("hold the {own} and draw another piece"),
    }
}

fn shown(judged @ &Judged { position, played, score, best, .. }: &Judged, rules: Rules) -> Value {
    let choice = |placement| json!({ "cells": rules.cells_filled(&position, placement), "words": action(rules, &position, placement) });
    json!({
        "board": position.board.columns(),
        "piece": position.piece.to_string(),
        "held": position.held().map(|piece| piece.to_string()),
        "next": position.preview().map(|piece| piece.to_string()).collect::<String>(),
        "stuck": rules.safe_moves(&position).is_empty(),
        "played": played.map(choice),
        "score": score,
        "better": judged.better().map(|(placement, _)| choice(placement)),
        "best": best.map(|(_, score)| score),
    })
}

pub(super) fn html(autopsy: &Autopsy, deaths: &[Death], risks: bool) -> String {
    let Autopsy { result, judge, .. } = autopsy;
    let game = |number: usize| {
        let Death { moves, turning, .. } = &deaths[number];
        let tidy = result.rules.is_tidy(&moves[0].position.board);
        let moves: Vec<_> = moves.iter().map(|judged| shown(judged, result.rules)).collect();
        json!({ "number": number, "tidy": tidy, "turning": turning, "moves": moves })
    };
    let kind = |kind: &Kind| {
        let example = kind.turning_point.game;
        let others = (0..deaths.len())
            .filter(|&number| number != example && deaths[number].cause.name() == kind.name);
        // Splitting's copies of one game often share their turning point.
        let mut turns = HashSet::new();
        let is_new = |&number: &usize| {
            let Position { board, piece, .. } =
                deaths[number].moves[deaths[number].turning].position;
            turns.insert((board, piece.index()))
        };
        let games = [example].into_iter().chain(others).filter(is_new);
        let games: Vec<_> = games.take(GAMES).map(game).collect();
        let Kind { name, meaning, share, ci95, due_to_mistakes, .. } = kind;
        let figures = [percent_within(*share, *ci95), percent(*due_to_mistakes)];
        json!({ "name": name, "meaning": meaning, "figures": figures, "games": games })
    };
    let shape = |piece: Piece| {
        let cells =
            piece.placements().iter().next().map(|first| piece.dropped(&Board::EMPTY, first));
        (piece.to_string(), json!(cells))
    };
    let data = json!({
        "agent": result.agent,
        "height": result.rules.height(),
        "hold": result.rules.has_hold(),
        "shapes": Value::from_iter(Piece::ALL.map(shape)),
        "played": result.games.is_some(),
        "risks": risks,
        "answer": autopsy.kinds.first().map(|Kind { name, share, ci95, .. }| {
            format!("Its commonest kind of death is {name}: {} of them.", percent_within(*share, *ci95))
        }),
        "summary": format!(
            "It {} {result}. The rules are {}. The judge, {judge}, scored the moves that led to {} deaths.",
            result.rules.objective().verb(), result.rules, autopsy.deaths
        ),
        "warnings": Measurement::all_warnings(&[(&result.agent, result)]),
        "kinds": autopsy.kinds.iter().map(kind).collect::<Value>(),
    });
    // Nothing but a `<` can end the element that holds the data.
    include_str!("page.html").replacen("DATA", &data.to_string().replace('<', "\\u003c"), 1)
}
