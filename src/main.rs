fn main() -> std::process::ExitCode {
    gputopo::run_command().into()
}
