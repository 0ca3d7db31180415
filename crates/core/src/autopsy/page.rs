//! `report.html`: one offline page, in which a script steps through the games.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{
    Autopsy, Kind,
    judgement::{Death, Judged},
};
use crate::{
    evaluate::Measurement,
    game::{Position, WIDTH},
    text::percent,
};

/// The games that are shown of each kind.
const GAMES: usize = 8;

pub(super) fn html(autopsy: &Autopsy, deaths: &[Death], risks: bool) -> String {
    let Autopsy { result, judge, .. } = autopsy;
    let shown = |judged @ &Judged { position, played, score, .. }: &Judged| {
        let cells = |placement| result.rules.cells_filled(&position, placement);
        let mut piece = position.piece.to_string();
        piece.extend(position.held().map(|held| format!(", with {held} held")));
        json!({
            "board": position.board.columns(),
            "piece": piece,
            "played": played.map(cells).filter(|cells| *cells != [0; WIDTH]),
            "score": score,
            "better": judged.better().map(|(placement, _)| cells(placement)),
            "best": judged.best.map(|(_, score)| score),
        })
    };
    let game = |number: usize| {
        let Death { moves, turning, .. } = &deaths[number];
        let tidy = result.rules.is_tidy(&moves[0].position.board);
        let moves: Vec<_> = moves.iter().map(shown).collect();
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
        json!({ "name": name, "meaning": meaning, "share": share, "ci95": ci95, "mistakes": due_to_mistakes, "games": games })
    };
    let verb = if result.points.is_some() { "It scores" } else { "A game lasts" };
    let data = json!({
        "agent": result.agent,
        "height": result.rules.height(),
        "played": result.rules.scoring().is_some(),
        "risks": risks,
        "answer": autopsy.kinds.first().map(|kind| {
            format!("Its commonest kind of death is {}: {} of them.", kind.name, percent(kind.share))
        }),
        "summary": format!(
            "{verb} {result}. The rules are {}. The judge, {judge}, scored the moves that led to {} deaths.",
            result.rules, autopsy.deaths
        ),
        "warnings": Measurement::all_warnings(&[(&result.agent, result)]),
        "kinds": autopsy.kinds.iter().map(kind).collect::<Value>(),
    });
    // Nothing but a `<` can end the element that holds the data.
    include_str!("page.html").replacen("DATA", &data.to_string().replace('<', "\\u003c"), 1)
}
