use serde_json::{Value, json};

use crate::support::{Lab, json_of, list, number, succeeded, text};

fn suggest(agent: &str, board: &str, piece: char) -> Value {
    let line = format!("suggest --agent {agent} --board - --piece {piece} --json");
    json_of(&line, Lab::new().piped(&line, board))
}

#[test]
fn the_choice_is_drawn_and_explained() {
    let line = "suggest --agent BCTS --board - --piece j";
    let shown = text(&succeeded(line, Lab::new().piped(line, "#######...\n")).stdout);
    assert!(
        shown.contains("|.......@..|\n  |#######@@@|") && shown.contains("f1 landing_height"),
        "{shown}"
    );

    let found = suggest("bcts", "#######...", 'J');
    let choice = &found["placements"][number(&found["choice"]) as usize];
    assert_eq!(
        [&choice["shape"], &choice["column"], &choice["lines"], &choice["after"]],
        [&json!("#../###"), &json!(7), &json!(1), &json!(".......#..")]
    );
    assert_eq!(choice["features"]["eroded_cells"], 3.0);
    assert!(choice["probability"].is_null() && choice["risk"].is_null());
}

#[test]
fn a_lost_position_has_no_choice() {
    let found = suggest("thesis", &"#.#.#.#.##/.#.#.#.###/".repeat(10), 'O');
    assert!(found["choice"].is_null());
    assert_eq!(
        list(&found["placements"])
            .iter()
            .filter(|placement| placement["game_over"] == true)
            .count(),
        9
    );
}

#[test]
fn the_thesis_score_is_minus_its_cost() {
    let found = suggest("thesis", "##.#######", 'T');
    assert!(list(&found["placements"]).iter().all(|placement| number(&placement["score"]) < 0.0));
}

#[test]
fn a_risk_network_gives_risks_and_probabilities() {
    let found = suggest("champion-10", "##.###..../##.#####.#", 'L');
    let placements = list(&found["placements"]);
    let lowest = placements.iter().map(|placement| number(&placement["risk"])).fold(1.0, f64::min);
    assert_eq!(placements[number(&found["choice"]) as usize]["risk"], lowest);
    assert!(
        (placements.iter().map(|placement| number(&placement["probability"])).sum::<f64>() - 1.0)
            .abs()
            < 1e-4
    );
}

#[test]
fn a_shortlist_scores_only_its_size() {
    let found = suggest("champion-10,shortlist=4,depth=1", "", 'T');
    assert_eq!(
        list(&found["placements"]).iter().filter(|placement| !placement["score"].is_null()).count(),
        4
    );
}
