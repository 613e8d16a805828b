//! The real command line. Cargo builds for a test only the binaries of the test's own package.

fn main() -> std::process::ExitCode {
    understudy::main()
}
