//! The baselines of `improve --method`.

use crate::support::{Lab, number};

#[test]
fn q_learning_and_sarsa_clear_100_lines_and_differ() {
    let lab = Lab::new();
    for method in ["q-learning", "sarsa"] {
        lab.ok(&format!("improve --method {method} --height 10 --arch mlp:64,32 --backups 250k --reviews 1 --device cpu --out {method}"));
        let played = lab.json(&format!("eval {method} --games 40"));
        assert!(number(&played["results"][0]["ci95"][0]) > 100.0, "{played}");
    }
    let scores = |agent: &str| {
        lab.json(&format!("suggest --agent {agent} --piece T"))["placements"][0]["score"].clone()
    };
    assert_ne!(scores("q-learning"), scores("sarsa"));
    assert_ne!(scores("sarsa,depth=1"), scores("sarsa"));
    lab.fails("improve --method sarsa --beta 1 --out a", 2, "--beta does nothing");
    lab.fails("improve --from sarsa --out a", 2, "needs a risk network");
    lab.fails("improve --method sarsa --from champion-10 --out a", 2, "needs a value network");
}
