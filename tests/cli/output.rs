//! Output reaches its reader whole, or the command fails.
