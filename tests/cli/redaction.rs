//! What is redacted, and what is left alone.
