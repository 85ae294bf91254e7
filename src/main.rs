/// The system's allocator takes a third of a large run's time, and slows down as the suite grows.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    mcp_t::main()
}
