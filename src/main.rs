//! The `minolab` command.

/// Burn allocates every tensor afresh. The system's allocator hands large blocks back to the
/// kernel each time, and faulting them in again takes a fifth of a CNN's training.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    minolab::cli::main()
}
