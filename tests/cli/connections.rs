//! Tokens, tasks, paging and streams on a connection.
