fn main() -> std::process::ExitCode {
    gputopo::cli::run().into()
}
