//! Their expression language, rewritten in ours.

use std::iter::Peekable;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::Names;
use crate::expect::MATHS;
use crate::text;

/// Bounds how deep parsing and evaluating recurse.
const MAX_TOKENS: usize = 200;
/// From the loosest to the tightest: their spellings, and ours where it differs.
const LEVELS: [&[(&str, &str)]; 5] = [
    &[("or", "or"), ("||", "or")],
    &[("and", "and"), ("&&", "and")],
    &[("==", ""), ("===", "=="), ("!=", ""), ("!==", "!="), ("<", ""), ("<=", ""), (">", ""), (">=", ""), ("in", "")],
    &[("+", ""), ("-", "")],
    &[("*", ""), ("/", ""), ("%", "")],
];

struct Term {
    code: String,
    is_boolean: bool,
}

impl Term {
    fn value(code: String) -> Self {
        Self { code, is_boolean: false }
    }

    fn as_condition(&self) -> String {
        if self.is_boolean { self.code.clone() } else { format!("({} | truthy)", self.code) }
    }
}

struct Parser<'a> {
    tokens: Peekable<std::vec::IntoIter<&'a str>>,
    names: &'a Names,
}

pub fn translate(written: &str, names: &Names) -> Result<String, String> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"\{\{[\w.]+\}\}|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|\w+|[=!]==?|[<>]=|&&|\|\||\S"#;
        Regex::new(pattern).expect("a fixed pattern")
    });
    let tokens: Vec<&str> = TOKEN.find_iter(written).map(|token| token.as_str()).collect();
    if tokens.len() > MAX_TOKENS {
        return Err(format!("it has more than {MAX_TOKENS} parts; split it into several assertions"));
    }
    let mut parser = Parser { tokens: tokens.into_iter().peekable(), names };
    let whole = parser.conditional()?;
    parser.tokens.next().map_or(Ok(whole.as_condition()), |token| Err(format!("`{token}` is not expected there")))
}

impl Parser<'_> {
    fn takes(&mut self, token: &str) -> bool {
        self.tokens.next_if_eq(&token).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.takes(token) { Ok(()) } else { Err(format!("a `{token}` is missing")) }
    }

    fn conditional(&mut self) -> Result<Term, String> {
        let condition = self.binary(0)?;
        if !self.takes("?") {
            return Ok(condition);
        }
        let (then, (), otherwise) = (self.conditional()?, self.expect(":")?, self.conditional()?);
        Ok(Term::value(format!("({} if {} else {})", then.code, condition.as_condition(), otherwise.code)))
    }

    fn binary(&mut self, level: usize) -> Result<Term, String> {
        let Some(operators) = LEVELS.get(level) else { return self.unary() };
        let mut left = self.binary(level + 1)?;
        while let Some((theirs, ours)) = operators.iter().find(|(theirs, _)| self.takes(theirs)) {
            let (operator, right) = (if ours.is_empty() { theirs } else { ours }, self.binary(level + 1)?);
            let [left_code, right_code] =
                [left, right].map(|side| if level < 2 { side.as_condition() } else { side.code });
            left = Term { code: format!("({left_code} {operator} {right_code})"), is_boolean: level < 3 };
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Term, String> {
        if self.takes("not") || self.takes("!") {
            return Ok(Term { code: format!("(not {})", self.unary()?.as_condition()), is_boolean: true });
        } else if self.takes("-") {
            return Ok(Term::value(format!("(-{})", self.unary()?.code)));
        }
        let mut term = self.atom()?;
        loop {
            term = Term::value(if self.takes(".") {
                match self.tokens.next_if(|key| key.chars().all(|c| c.is_alphanumeric() || c == '_')) {
                    Some("length") => format!("({} | js_length)", term.code),
                    Some(key) => term.code + &crate::suite::import::path_part(key),
                    None => return Err("a name is missing after `.`".to_owned()),
                }
            } else if self.takes("[") {
                format!("{}[{}]", term.code, (self.conditional()?, self.expect("]")?).0.code)
            } else if self.takes("^") {
                format!("({} ** {})", term.code, self.unary()?.code)
            } else {
                return Ok(term);
            });
        }
    }

    fn list(&mut self, end: &str) -> Result<Vec<String>, String> {
        let mut items = Vec::new();
        while !self.takes(end) {
            if !items.is_empty() && !self.takes(",") {
                return Err(format!("a `{end}` is missing"));
            }
            items.push(self.conditional()?.code);
        }
        Ok(items)
    }

    fn atom(&mut self) -> Result<Term, String> {
        let token = self.tokens.next().ok_or("it ends too early")?;
        Ok(Term::value(match token {
            "(" => return Ok((self.conditional()?, self.expect(")")?).0),
            "[" => format!("[{}]", self.list("]")?.join(", ")),
            "true" | "false" => return Ok(Term { code: token.to_owned(), is_boolean: true }),
            "null" => "none".to_owned(),
            "response" => "data".to_owned(),
            "PI" => std::f64::consts::PI.to_string(),
            "E" => std::f64::consts::E.to_string(),
            _ if token.starts_with(|c: char| c.is_ascii_digit()) => token.to_owned(),
            _ if token.len() > 1 && token.starts_with(['"', '\'']) => {
                let escaped = token[1..token.len() - 1].replace("\\'", "'").replace("\\\"", "\"").replace('"', "\\\"");
                let text: Value = serde_json::from_str(&format!("\"{escaped}\""))
                    .map_err(|_| format!("{token} has an unknown escape"))?;
                self.names.text(&text.to_string())
            }
            _ if !token.contains(char::is_alphanumeric) => return Err(format!("`{token}` is not expected there")),
            _ if self.takes("(") => call(token, &self.list(")")?)?,
            _ => {
                let name = token.trim_matches(['{', '}']);
                self.names.in_expression(name).ok_or_else(|| {
                    format!("nothing is called `{}`; the reply is `response`", text::excerpt(name, 60))
                })?
            }
        }))
    }
}

fn call(function: &str, arguments: &[String]) -> Result<String, String> {
    let is_filter =
        ["abs", "round", "min", "max"].into_iter().chain(MATHS.map(|(name, _)| name)).any(|name| name == function);
    Ok(match (function, arguments) {
        ("length", [value]) => format!("({value} | js_length)"),
        (_, [value]) if is_filter => format!("({value} | {function})"),
        ("min" | "max", [_, ..]) => format!("([{}] | {function})", arguments.join(", ")),
        ("pow", [base, power]) => format!("({base} ** {power})"),
        ("roundTo", [value, digits]) => format!("({value} | round({digits}))"),
        ("indexOf", [wanted, within]) => format!("({within} | index_of({wanted}))"),
        ("join", [separator, list]) => format!("({list} | join({separator}))"),
        _ => return Err(format!("there is no function `{function}` of {}", text::count(arguments.len(), "argument"))),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::expect::Expression;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_is_accepted_is_an_expression_of_ours(written in "(response|\\.a|\\.length|\\[0\\]|1|'é'| and |not |==|<|\\(|\\)|-|\\^|\\?|:|,|max\\(|'){1,7}") {
            if let Ok(ours) = translate(&written, &Names::new("")) {
                prop_assert!(Expression::parse(&ours, None).is_ok(), "{}", ours);
            }
        }
    }
}
