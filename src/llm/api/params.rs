//! What an API needs to know to write a request.

use crate::llm::request::Request;

#[derive(Clone, Copy)]
pub struct EncodeParams<'a> {
    pub model: &'a str,
    pub request: Request<'a>,
    pub temperature: Option<f64>,
    pub reasoning_effort: Option<&'a str>,
    /// The lower of the request's limit and the role's.
    pub max_tokens: Option<usize>,
    pub with_media: bool,
    pub is_openai_itself: bool,
}
