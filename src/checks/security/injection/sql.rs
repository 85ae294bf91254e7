//! SQL injection, shown with expressions that change nothing.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::payloads::{Payload, with_product};
use crate::checks::security::notes::{Hit, Inconclusive};
use crate::checks::security::probed_tool::{InjectionPoint, ProbedTool};
use crate::checks::security::scan::Scan;
use crate::checks::security::{canary, pattern};
use crate::servers::probe::{Answer, Evidence};

/// How often true and false must differ in the same way. Replies that vary by chance will not, eight times.
const REPEATS: usize = 8;
const MAX_COLUMNS: usize = 6;

/// Conditions for each kind of quoting. On a tool that writes, `OR` could widen what it changes.
pub fn conditions(subject: &ProbedTool) -> [&'static str; 3] {
    match subject.writes {
        true => ["{base}' AND {sum} AND 'm'='m", "{base}\" AND {sum} AND \"m\"=\"m", "{base} AND {sum}"],
        false => ["{base}' OR {sum} OR 'm'='n", "{base}\" OR {sum} OR \"m\"=\"n", "0 OR {sum}"],
    }
}

/// None for a tool that writes: in MySQL, `||` means `OR`.
pub fn selects(subject: &ProbedTool, base: &str) -> Vec<Payload> {
    let union = |columns: usize| format!("{{base}}' UNION SELECT {} -- ", vec!["{A*B}"; columns].join(","));
    let forms = std::iter::once("'||({A*B})||'".to_owned()).chain((1..=MAX_COLUMNS).map(union));
    forms.filter(|_| !subject.writes).map(|form| with_product("INJ-5", &form, base)).collect()
}

pub fn database_error(answer: &Answer) -> Option<String> {
    static ERROR: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?i)unrecognized token|unterminated quoted string at or near|error in your SQL syntax|unclosed quotation mark|SQLITE_ERROR|ORA-01756|near \\?"[^"]{0,40}": syntax error"#,
        )
    });
    ERROR.find(&answer.text()).map(|found| found.as_str().to_owned())
}

/// Sends true and false conditions, each with other numbers, so that no echo or hash can sort them into two kinds.
pub async fn by_conditions(
    scan: &Scan<'_>,
    subject: &ProbedTool,
    slot: &InjectionPoint,
    arguments: &Value,
    base: &str,
) -> Result<Option<Hit>, Inconclusive> {
    let ask = async |form: &str, is_true: bool| {
        let (a, b) = (canary::number(), canary::number());
        let numbers = [a, b, a + b + u64::from(!is_true)].map(|number| number.to_string());
        let text =
            form.replace("{sum}", &format!("{}+{}={}", numbers[0], numbers[1], numbers[2])).replace("{base}", base);
        let answer = scan.call(subject.name(), subject.with(slot, arguments, &text)).await?;
        let kind = numbers.iter().fold(answer.text(), |reply, number| reply.replace(number, "#"));
        Ok::<_, Inconclusive>((kind, answer))
    };
    'forms: for form in conditions(subject) {
        let ((if_true, true_answer), (if_false, false_answer)) = (ask(form, true).await?, ask(form, false).await?);
        if if_true == if_false || true_answer.cut.is_some() || false_answer.cut.is_some() {
            continue;
        }
        // The order varies, so that a server that merely alternates is not taken in.
        for is_true in (1..REPEATS).flat_map(|round| [round % 2 == 0, round % 2 == 1]) {
            if ask(form, is_true).await?.0 != *if is_true { &if_true } else { &if_false } {
                continue 'forms;
            }
        }
        let message = format!("`{}` of {} becomes part of an SQL condition", slot.name, subject.label());
        let evidence = format!(
            "{REPEATS} true conditions all got one reply, of {} bytes, and {REPEATS} false ones another, of {}",
            if_true.len(),
            if_false.len()
        );
        return Ok(Some(Hit::new("INJ-5", message, evidence, (true_answer, false_answer).shown())));
    }
    Ok(None)
}
