//! Previews, dealers, the search agents and `plan`.

use serde_json::Value;

use crate::support::{Lab, list, number, timeless};

fn means(lab: &Lab, line: &str) -> Vec<f64> {
    list(&lab.json(line)["results"]).iter().map(|result| number(&result["mean_lines"])).collect()
}

#[test]
fn a_preview_and_a_bag_help_and_splitting_agrees_with_play() {
    let lab = Lab::new();
    let blind = means(&lab, "eval dt10 --height 4 --games 1000")[0];
    for pieces in ["--preview 1", "--dealer bag", "--dealer bag --preview 1"] {
        let played = means(&lab, &format!("eval dt10 --height 4 {pieces} --games 1000"))[0];
        let split = means(
            &lab,
            &format!("eval dt10 --height 4 {pieces} --method splitting --moves 100k --boards 4"),
        )[0];
        assert!(
            played > 1.15 * blind && (split / played - 1.0).abs() < 0.15,
            "{pieces}: {blind}, {played}, {split}"
        );
    }
    let report = lab.ok("eval policy --height 4 --dealer bag --preview 2 --games 2");
    assert!(
        report.contains("7-bag, preview of 2") && report.contains("cannot use the preview"),
        "{report}"
    );
}

#[test]
fn minimax_outlasts_greed_against_the_adversary() {
    let lab = Lab::new();
    let worst =
        means(&lab, "eval dt10 dt10,search=minimax,nodes=100 --height 8 --dealer worst --games 60");
    assert!(
        worst[0] < 0.1 * means(&lab, "eval dt10 --height 8 --games 60")[0]
            && worst[1] > 1.2 * worst[0],
        "{worst:?}"
    );
    let other = lab.json("eval dt10 --height 8 --dealer worst --adversary champion-10 --games 60");
    assert_eq!(other["results"][0]["adversary"], "champion-10");
    assert_ne!(number(&other["results"][0]["mean_lines"]), worst[0]);
}

#[test]
fn tree_search_beats_its_judge_and_is_the_same_on_any_threads() {
    let lab = Lab::new();
    let found = means(&lab, "eval dt10 dt10,search=mcts --height 4 --games 600");
    assert!(found[1] > 1.2 * found[0], "{found:?}");
    let line = "eval dt10,search=mcts,nodes=50 dt10,search=mcts,nodes=50,prior=policy policy,search=mcts,nodes=50 --height 4 --games 40";
    let results = timeless(lab.json(&format!("{line} --threads 1")));
    assert_eq!(results, timeless(lab.json(&format!("{line} --threads 3"))));
    assert_ne!(results["results"][0]["moves"], results["results"][1]["moves"]);
}

#[test]
fn a_search_by_the_clock_gives_a_move() {
    for search in ["minimax", "mcts"] {
        assert!(
            Lab::new().json(&format!(
                "suggest --agent champion-10,search={search},ms=5 --piece T --next S"
            ))["choice"]
                .is_u64()
        );
    }
}

#[test]
fn options_that_cannot_go_together_are_refused() {
    let lab = Lab::new();
    for (line, cause) in [
        ("dt10 --dealer worst --preview 1", "cannot go with --preview"),
        ("dt10 --dealer worst --method splitting", "use --method play"),
        ("dt10 --dealer worst --boards 9", "are for splitting"),
        ("dt10 --adversary bcts", "needs --dealer worst"),
        ("dt10 --dealer worst --adversary random", "compare one piece with another"),
        ("dt10 --preview 6", "from 0 to 5"),
        ("dt10,nodes=5", "need search="),
        ("dt10,search=dfs", "minimax or mcts"),
        ("dt10,search=mcts,depth=1", "no depth or beam"),
        ("dt10,search=minimax,prior=policy", "need search=mcts"),
        ("dt10,search=mcts,prior=bcts", "needs a network"),
        ("dt10,search=mcts,nodes=2M", "from 1 to 200000"),
        ("random,search=mcts", "can look ahead"),
    ] {
        lab.fails(&format!("eval {line} --moves 1k"), 2, cause);
    }
}

#[test]
fn plan_tells_solved_from_impossible_from_out_of_nodes() {
    let lab = Lab::new();
    let plan = |board: &str, flags: &str| -> Value {
        lab.write("board.txt", board);
        lab.json(&format!("plan --board board.txt {flags}"))
    };
    let solved = plan("######....\n######....", "--pieces o,o,i,i");
    let placements = list(&solved["placements"]);
    assert_eq!(
        (placements.len(), &placements[1]["after"], &solved["optimal"]),
        (2, &"".into(), &true.into())
    );
    assert_eq!(plan("##........", "--pieces IIOOOOO --greedy")["outcome"], "solved");
    assert_eq!(plan("######....\n######....", "--pieces SZT")["outcome"], "impossible");
    assert_eq!(plan("#.........", "--pieces IOTSZJLIOTSZJL")["outcome"], "impossible");
    assert_eq!(plan("##........", "--pieces SZSZTJLIO --nodes 20")["outcome"], "limit-reached");
    assert_eq!(list(&plan("", "--pieces IIOII")["placements"]).len(), 5);
    lab.write("board.txt", "##........");
    assert!(
        lab.ok("plan --board board.txt --pieces II").contains("Solved in 2 placements, the fewest")
    );
    lab.fails("plan --board board.txt --pieces IOX", 2, "\"X\" is not a piece");
}
