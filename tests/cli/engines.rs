//! `--engine`, and `transformer`, which only Burn can run.

use std::time::Duration;

use serde_json::Value;

use crate::support::{Lab, list, number};

const FIT: &str = "--data data --epochs 1 --batch-size 64";

fn lab() -> Lab {
    let lab = Lab::new();
    lab.ok("generate --height 5 --samples 3k --out data");
    lab
}

fn best_score(lab: &Lab, flags: &str) -> f64 {
    number(&lab.json(&format!("suggest --piece T --agent {flags}"))["placements"][0]["score"])
}

#[test]
fn every_family_trains_and_plays_alike_on_either_engine() {
    let lab = lab();
    let families = ["mlp", "resmlp", "columns", "cnn", "resnet", "rescnn"];
    let networks = families.map(|family| format!("{family}:4x2"));
    let others = ["mlp:4 --head afterstate", "mlp:4 --optimizer sgd"].map(String::from);
    for (i, network) in networks.iter().chain(&others).enumerate() {
        let [ours, burns] = ["kernels", "burn"].map(|engine| {
            let flags = format!("--arch {network} --train-rows 640 --lr 0.003 --engine {engine}");
            let trained = lab.json(&format!("train {FIT} {flags} --out {i}-{engine}"));
            assert_eq!(trained["engine"], engine);
            number(&trained["best"]["validation_loss"])
        });
        assert!((ours - burns).abs() < 2e-3, "{network}: {ours} against {burns}");
        let scores = ["kernels", "burn"]
            .map(|engine| best_score(&lab, &format!("{i}-burn --engine {engine}")));
        assert!((scores[0] - scores[1]).abs() < 1e-3, "{network}: {scores:?}");
    }
}

#[test]
fn ndarray_implies_burn_and_trains_the_same_model() {
    let lab = lab();
    let train = format!("train {FIT} --arch mlp:8 --input steps --device");
    let [ours, theirs] =
        ["cpu", "ndarray"].map(|device| lab.json(&format!("{train} {device} --out {device}")));
    assert!(ours["engine"] == "kernels" && theirs["engine"] == "burn");
    let loss = |trained: &Value| number(&trained["best"]["validation_loss"]);
    assert!((loss(&ours) - loss(&theirs)).abs() < 1e-3);
    lab.fails(&format!("{train} ndarray --engine kernels --out new"), 2, "use --device cpu");
}

/// Starts `line`, and kills it at its first checkpoint in `out`.
fn kill(lab: &Lab, line: &str, out: &str) {
    let mut child = lab.command(&format!("{line} --out {out}")).spawn().unwrap();
    while !lab.path(out).join("checkpoint.safetensors").exists() {
        assert!(child.try_wait().unwrap().is_none(), "`{line}` ended with no checkpoint");
        std::thread::sleep(Duration::from_millis(1));
    }
    child.kill().and_then(|()| child.wait()).unwrap();
}

#[test]
fn a_run_goes_on_with_the_other_engine() {
    let lab = lab();
    let train = "train --data data --arch columns:8x1 --epochs 4 --batch-size 64 --lr 0.003";
    let loss = |trained: &Value| number(&trained["best"]["validation_loss"]);
    let whole = lab.json(&format!("{train} --out whole"));
    kill(&lab, &format!("{train} --engine burn"), "broken");
    let resumed = lab.json(&format!("{train} --engine kernels --out broken"));
    assert!(number(&resumed["resumed_from_step"]) < number(&resumed["steps"]), "{resumed}");
    assert!((loss(&whole) - loss(&resumed)).abs() < 0.01, "{whole} against {resumed}");
}

#[test]
fn a_transformer_learns_survives_a_kill_and_works_in_every_command() {
    let lab = lab();
    let train = "train --data data --arch transformer:16x1 --epochs 4 --batch-size 64";
    let trained = lab.json(&format!("{train} --out net"));
    assert!(
        trained["engine"] == "burn" && number(&trained["validation_agreement"]) > 0.4,
        "{trained}"
    );
    kill(&lab, train, "broken");
    assert!(
        number(&lab.json(&format!("{train} --out broken"))["resumed_from_step"])
            < number(&trained["steps"])
    );
    assert!(lab.read("broken/model.safetensors") == lab.read("net/model.safetensors"));

    let results = lab.json("eval random net net,rerank=tuned --games 200");
    let lines: Vec<_> =
        list(&results["results"]).iter().map(|own| number(&own["mean_lines"])).collect();
    assert!(lines[1] > 10.0 * lines[0] && lines[2] > lines[1], "{lines:?}");
    assert!((best_score(&lab, "net") - best_score(&lab, "net --device ndarray")).abs() < 1e-3);
    assert!(lab.ok("inspect net").contains("encoder.layers.0.mha.query.weight"));
    lab.ok("generate --teacher net --samples 500 --out taught");
    lab.ok("autopsy net --moves 20k --out why");
    let tuned = lab.json(&format!("train {FIT} --from net --lr 1e-9 --out tuned"));
    assert_eq!(tuned["validation_agreement"], trained["validation_agreement"]);

    lab.fails("export net --onnx net.onnx", 1, "transformer:16x1 cannot be exported as ONNX");
    lab.fails("eval net --engine kernels", 2, "transformer:16x1 is a Burn module");
    lab.fails(&format!("{train} --engine kernels --out new"), 2, "is a Burn module");
    lab.fails(&format!("{train} --input cells --out new"), 2, "--input columns");
    lab.fails(
        &format!("train {FIT} --from net --arch transformer:16x2 --out new"),
        2,
        "cannot start",
    );
    assert!(!lab.path("new").exists());
}

#[test]
fn a_transformer_takes_any_head() {
    let lab = lab();
    let trained = lab.json(
        &format!(
            "train {FIT} --arch transformer:8x1 --head afterstate --batch-size 16 --out after"
        )
        .replace("--batch-size 64", ""),
    );
    assert!(number(&trained["validation_agreement"]) > 0.4, "{trained}");
    let lines = |backups: &str| {
        let flags = "--height 5 --arch transformer:8x1 --lr 0.01 --reviews 1 --shortlist 3";
        lab.ok(&format!("improve {flags} --backups {backups} --out {backups}"));
        number(&lab.json(&format!("eval {backups} --games 300"))["results"][0]["mean_lines"])
    };
    let (before, after) = (lines("1"), lines("6k"));
    assert!(after > 1.5 * before, "{after} lines, from {before}");
}

#[test]
fn a_sweep_ranks_a_transformer_beside_our_own_families() {
    let flags = "--family transformer:8,columns:8 --hidden-layers 1 --seeds 1 --games 20";
    let results = lab().json(&format!("compare {FIT} {flags} --out sweep"));
    let row = &results["rows"][0];
    assert!(row["family"] == "transformer" && list(&results["failures"]).is_empty(), "{results}");
    // 10 columns of 8 channels, each from 67 features, through 84 sums in the layer, to 4 outputs.
    assert_eq!(row["multiply_adds"], 10 * 8 * (67 + 84 + 4));
}
