use crate::support::Lab;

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
