fn main() -> std::process::ExitCode {
    mcp_t::main()
}
