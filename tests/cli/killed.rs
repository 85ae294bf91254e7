//! What is left after mcp-t is killed.
