//! The `minolab` command.

fn main() -> std::process::ExitCode {
    minolab::cli::main()
}
