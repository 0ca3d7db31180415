use crate::support::{Lab, number};

// Only Vulkan and EGL adapters can be hidden.
#[cfg(target_os = "linux")]
#[test]
fn with_no_adapter_auto_trains_on_the_cpu_and_gpu_fails() {
    let lab = Lab::with_data();
    let log = lab.ok("train --data data --arch mlp:8 --epochs 1 --device auto --out net");
    assert!(
        log.contains("device: cpu") && (log.contains("no adapter") || log.contains("no wgpu")),
        "{log}"
    );
    for device in ["gpu", "gpu:1", "wgpu"] {
        lab.fails(
            &format!("train --data data --device {device} --out other"),
            1,
            "there is no such GPU",
        );
    }
    assert!(!lab.path("other").exists());
}

#[test]
fn ndarray_trains_the_same_model_as_the_cpu() {
    let lab = Lab::with_data();
    let loss = |device| {
        number(&lab.json(&format!("train --data data --arch mlp:8 --input steps --epochs 1 --device {device} --out {device}"))["best"]["validation_loss"])
    };
    assert!((loss("cpu") - loss("ndarray")).abs() < 1e-3);
}

#[cfg(feature = "wgpu")]
#[test]
fn wgpu_matches_the_cpu_and_trains() {
    use crate::support::{json_of, list};

    let lab = Lab::new();
    let json =
        |line: &str| json_of(line, lab.command_with_adapters(line).arg("--json").output().unwrap());
    let listed = json("devices");
    let Some(adapter) = list(&listed["devices"])
        .iter()
        .find(|device| device["kind"] == "gpu" || device["kind"] == "software")
    else {
        assert!(
            std::env::var_os("MINOLAB_REQUIRE_WGPU").is_none(),
            "there is no wgpu adapter; install mesa-vulkan-drivers and libvulkan1"
        );
        // Written directly, since the test harness hides what a passing test prints.
        return std::io::Write::write_all(
            &mut std::io::stderr(),
            b"skipping the wgpu test: there is no adapter\n",
        )
        .unwrap();
    };
    assert!(adapter["kind"] == "gpu" || adapter["auto"] == false, "auto took a software adapter");
    assert_eq!(json("devices --check")["devices"][0]["matches"], true);

    lab.ok("generate --height 4 --samples 3k --out data");
    for (i, arch) in ["mlp:32", "cnn:8x1"].iter().enumerate() {
        let train = |device| {
            json(&format!(
                "train --data data --arch {arch} --epochs 2 --batch-size 128 --device {device} --out {device}{i}"
            ))
        };
        let (ours, reference) = (train("wgpu"), train("cpu"));
        assert!(!ours["device"].as_str().unwrap().starts_with("cpu"));
        assert!(
            (number(&ours["best"]["validation_loss"])
                - number(&reference["best"]["validation_loss"]))
            .abs()
                < 0.01,
            "{ours} against {reference}"
        );
        assert!(number(&ours["validation_agreement"]) > 0.25, "{ours}");

        let score = |device| {
            number(
                &json(&format!("suggest --agent wgpu{i} --piece T --device {device}"))["placements"]
                    [0]["score"],
            )
        };
        assert!((score("wgpu") - score("cpu")).abs() < 1e-3);
    }
    let risk = |device| {
        json(&format!(
            "improve --height 4 --backups 2k --arch mlp:16 --reviews 1 --device {device} --out risk-{device}"
        ))
    };
    assert!(
        (number(&risk("wgpu")["best"]["train_loss"]) / number(&risk("cpu")["best"]["train_loss"])
            - 1.0)
            .abs()
            < 0.2
    );
}
