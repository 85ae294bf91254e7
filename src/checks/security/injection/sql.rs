//! SQL injection, shown with expressions that change nothing.

use std::rc::Rc;
use std::sync::LazyLock;

use regex::Regex;

use super::attack::Attack;
use super::payloads::Payload;
use crate::checks::security::canary;
use crate::checks::security::inconclusive::Inconclusive;
use crate::checks::security::pattern::pattern;
use crate::checks::security::probed_tool::ProbedTool;
use crate::mcp::verbatim::{Answer, Evidence};
use crate::record::Shown;

/// How often true and false must differ in the same way. Replies that vary by chance will not, eight times.
const REPEATS: usize = 8;
const MAX_COLUMNS: usize = 6;

static DATABASE_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?i)unrecognized token|unterminated quoted string at or near|error in your SQL syntax|unclosed quotation mark|SQLITE_ERROR|ORA-01756|near \\?"[^"]{0,40}": syntax error"#,
    )
});

/// What a tool made of true and false conditions.
pub enum Conditions {
    Evaluated {
        evidence: String,
        frames: Vec<Shown>,
    },
    /// None was seen to be evaluated, but this one got no reply.
    Unanswered(Rc<Answer>),
    Inert,
}

struct ConditionReply {
    answer: Rc<Answer>,
    /// The reply with the condition's numbers taken out.
    shape: String,
}

/// Conditions for each kind of quoting. On a tool that writes, `OR` could widen what it changes.
fn condition_forms(tool: &ProbedTool) -> [&'static str; 3] {
    if tool.writes {
        [
            "{base}' AND {sum} AND 'm'='m",
            "{base}\" AND {sum} AND \"m\"=\"m",
            "{base} AND {sum}",
        ]
    } else {
        [
            "{base}' OR {sum} OR 'm'='n",
            "{base}\" OR {sum} OR \"m\"=\"n",
            "0 OR {sum}",
        ]
    }
}

fn condition(form: &str, sum: &str, base: &str) -> String {
    form.replace("{sum}", sum).replace("{base}", base)
}

pub fn with_quote(base: &str) -> String {
    format!("{base}'")
}

/// A tool that writes gets none: in MySQL, `||` means `OR`.
pub fn selects(tool: &ProbedTool, base: &str) -> Vec<Payload> {
    if tool.writes {
        return Vec::new();
    }
    let mut forms = vec!["'||({A*B})||'".to_owned()];
    for columns in 1..=MAX_COLUMNS {
        forms.push(format!(
            "{{base}}' UNION SELECT {} -- ",
            vec!["{A*B}"; columns].join(",")
        ));
    }
    forms
        .iter()
        .map(|form| Payload::with_product(Attack::Sql, form, base))
        .collect()
}

/// One text of each kind that may be sent, for a dry run.
pub fn examples(tool: &ProbedTool, base: &str) -> Vec<String> {
    let mut texts = vec![with_quote(base)];
    texts.extend(condition_forms(tool).map(|form| condition(form, "10000+10000=20000", base)));
    texts.extend(selects(tool, base).into_iter().map(|payload| payload.text));
    texts
}

pub fn database_error(answer: &Answer) -> Option<String> {
    DATABASE_ERROR
        .find(&answer.text())
        .map(|found| found.as_str().to_owned())
}

/// Sends true and false conditions with `call`. Each has other numbers, so that no echo or hash can sort them in two.
pub async fn try_conditions(
    tool: &ProbedTool,
    base: &str,
    call: impl AsyncFn(&str) -> Result<Rc<Answer>, Inconclusive>,
) -> Result<Conditions, Inconclusive> {
    let ask = async |form: &str, is_true: bool| -> Result<ConditionReply, Inconclusive> {
        let left = canary::number();
        let right = canary::number();
        let sum = if is_true { left + right } else { left + right + 1 };
        let answer = call(&condition(form, &format!("{left}+{right}={sum}"), base)).await?;
        let mut shape = answer.text();
        for number in [left, right, sum] {
            shape = shape.replace(&number.to_string(), "#");
        }
        Ok(ConditionReply { answer, shape })
    };
    let mut unanswered = None;
    'forms: for form in condition_forms(tool) {
        let if_true = ask(form, true).await?;
        let if_false = ask(form, false).await?;
        if let Some(lost) = [&if_true, &if_false]
            .into_iter()
            .find(|reply| reply.answer.no_reply.is_some())
        {
            unanswered.get_or_insert(lost.answer.clone());
            continue;
        }
        if if_true.shape == if_false.shape {
            continue;
        }
        // The order varies, so that a server that merely alternates is not taken in.
        for is_true in (1..REPEATS).flat_map(|round| [round % 2 == 0, round % 2 == 1]) {
            let expected = if is_true { &if_true } else { &if_false };
            let reply = ask(form, is_true).await?;
            if reply.answer.no_reply.is_some() {
                unanswered.get_or_insert(reply.answer);
            }
            if reply.shape != expected.shape {
                continue 'forms;
            }
        }
        let evidence = format!(
            "{REPEATS} true conditions all got one reply, of {} bytes, and {REPEATS} false ones another, of {}",
            if_true.shape.len(),
            if_false.shape.len()
        );
        return Ok(Conditions::Evaluated {
            evidence,
            frames: (if_true.answer, if_false.answer).shown(),
        });
    }
    Ok(unanswered.map_or(Conditions::Inert, Conditions::Unanswered))
}
