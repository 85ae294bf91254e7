//! The user's own files are replaced only with `--force`.
