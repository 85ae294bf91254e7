//! Why a draft, or a part of one, cannot be used. The model reads these words to repair it, and the user if it could not.

use crate::llm::ModelError;
use crate::util::text;

#[derive(Debug, thiserror::Error)]
pub enum Flaw {
    #[error("the answer is not a JSON object of the form that was asked for")]
    WrongForm,
    #[error("`{}` is not among the tools to choose from; {suggestion}", text::excerpt(tool, 80))]
    UnknownTool { tool: String, suggestion: String },
    #[error("the arguments of `{0}` are not a JSON object")]
    ArgumentsNotAnObject(String),
    #[error("`{tool}` has no parameter `{}`; {suggestion}", text::excerpt(parameter, 80))]
    UnknownParameter {
        tool: String,
        parameter: String,
        suggestion: String,
    },
    #[error("the arguments of `{tool}` do not fit its schema: {}", text::excerpt(violation, 200))]
    InvalidArguments { tool: String, violation: String },
    #[error("that call of `{0}` may write, so it was not sent")]
    MayWrite(String),
    #[error("that call of `{0}` may change something that the case did not create, so it was not sent")]
    ForeignRecord(String),
    #[error("the address {} is not from the server, so the call was not sent", text::excerpt(.0, 80))]
    InventedAddress(String),
    #[error("the server refused the call of `{tool}`: {}", text::excerpt(error, 300))]
    Refused { tool: String, error: String },
    #[error("the call of `{0}` succeeded, and has to ask for something that does not exist")]
    NotRefused(String),
    #[error("`{0}` was still not called after many other calls")]
    NeverCalled(String),
    #[error("`{0}` reported success, but no reading call shows a change; if one should, the server loses this write")]
    NoVisibleChange(String),
    #[error("the call of `{0}` has no value that the agent could ask for")]
    NothingToAsk(String),

    #[error("the message is empty")]
    NoMessage,
    #[error("no criterion is of the kind `{0}`")]
    NoCriterion(&'static str),
    #[error("the message names the tool `{0}`")]
    NamesTool(String),
    #[error("the message repeats \"{words}\" from the name or description of `{tool}`")]
    Echoes { tool: String, words: String },
    #[error("the message does not contain {0:?}")]
    Unsaid(String),
    #[error("the message gives away {0:?}")]
    GivesAway(String),
    #[error("{0:?} is in none of the calls and results")]
    Invented(String),
    #[error("{0:?} will be different next time, so the case cannot mention it")]
    Changing(String),
    #[error("another case has almost the same message")]
    Duplicate,

    #[error("its reference solution does not pass: {}", text::excerpt(.0, 400))]
    ReferenceFails(String),
    #[error("an agent that does nothing passes it")]
    NothingPasses,
    #[error("its `verify` steps hold even if the agent does nothing")]
    VerifyAlwaysHolds,
    #[error("it could not be played: {}", text::excerpt(.0, 400))]
    NotPlayed(String),

    #[error("the model failed: {0}")]
    Model(ModelError),
    #[error("the server broke down on `{tool}`: {}", text::excerpt(error, 300))]
    Server { tool: String, error: String },
}
