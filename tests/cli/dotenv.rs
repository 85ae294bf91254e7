//! The project's `.env` file.
