//! Model replies that are not answers.
