fn main() -> std::process::ExitCode {
    rightshape::cli::main()
}
