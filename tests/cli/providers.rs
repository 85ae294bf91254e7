//! What each model provider documents.
