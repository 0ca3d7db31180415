//! scripts/slurm-array.sh, under the variables that Slurm sets.

use std::process::Command;

use crate::support::text;

/// The arguments that task `id` of the array `tasks` passes on, or `None` if it refuses.
fn arguments(tasks: &[u32], id: u32, shards: &str) -> Option<String> {
    let task = [
        ("ID", id),
        ("MIN", tasks[0]),
        ("MAX", tasks[tasks.len() - 1]),
        ("COUNT", tasks.len() as u32),
    ];
    let output = Command::new("bash")
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/slurm-array.sh"))
        .envs(task.map(|(name, value)| (format!("SLURM_ARRAY_TASK_{name}"), value.to_string())))
        .envs([("MINOLAB", "echo"), ("MINOLAB_SHARDS", shards), ("SLURM_CPUS_PER_TASK", "2")])
        .output()
        .unwrap();
    output.status.success().then(|| text(&output.stdout).trim().into())
}

#[test]
fn a_task_keeps_its_shard_or_is_refused() {
    let third = Some("--shard 3/4 --threads 2".to_owned());
    assert_eq!(arguments(&[0, 1, 2, 3], 3, ""), third);
    assert_eq!(arguments(&[1, 2, 3, 4], 3, ""), third);
    for tasks in [&[3][..], &[2, 3], &[0, 3]] {
        assert_eq!(arguments(tasks, 3, ""), None);
        assert_eq!(arguments(tasks, 3, "4"), third);
    }
    assert_eq!(arguments(&[0], 0, ""), None);
}
