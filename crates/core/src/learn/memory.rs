//! Refusing a network that cannot be trained in the memory that this process may have.

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::{
    Result,
    engine::{GRADIENT_BUFFERS, chunk_size},
    error::failure,
    network::Blueprint,
};

/// The copies of the parameters that exist while a checkpoint is written, beside the gradients: the
/// first weights, and four times over, the weights with the optimiser's two moments.
const COPIES: u64 = 13;
/// Any machine has this many bytes to spare.
const SMALL: u64 = 200_000_000;

pub(super) fn check(blueprint: &Blueprint, batch_size: usize) -> Result<()> {
    let gradients = batch_size.div_ceil(chunk_size(blueprint)).min(GRADIENT_BUFFERS);
    let bytes = 4 * blueprint.stored_values() as u64 * (COPIES + gradients as u64);
    if bytes < SMALL {
        return Ok(());
    }
    let gigabytes = |bytes: u64| format!("{:.1} GB", bytes as f64 / 1e9);
    // Reserving touches no page, so it shows only a limit on addresses.
    let mut reserved = Vec::<u8>::new();
    let fits = reserved.try_reserve_exact(bytes as usize).is_ok();
    drop(std::hint::black_box(reserved));
    let limit = match most_memory().filter(|&most| most < bytes) {
        Some(most) => format!("this process may have only {}", gigabytes(most)),
        None if fits => return Ok(()),
        None => "the system will not give this process that much (see `ulimit -v`)".into(),
    };
    Err(failure!(
        "training {} needs about {} of memory, and {limit}; choose a smaller network, or allow more memory",
        blueprint.arch,
        gigabytes(bytes)
    ))
}

/// The machine's memory, or the limit of the container or batch job that this process is in.
fn most_memory() -> Option<u64> {
    let (mut system, own) = (System::new(), sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    let only = ProcessesToUpdate::Some(&[own]);
    system.refresh_processes_specifics(only, false, ProcessRefreshKind::nothing());
    let job = system.process(own).and_then(|process| process.cgroup_limits());
    let most = job.map_or(system.total_memory(), |job| job.total_memory) + system.total_swap();
    Some(most).filter(|&most| most > 0)
}
