//! Their expression language, rewritten in ours.

use std::iter::Peekable;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value, json};

use super::names::{Names, Origin};
use crate::expect::{MATHS, MAX_EXPRESSION_BYTES};
use crate::suite::file::literal_text;
use crate::util::text;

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

#[derive(Clone, Copy, PartialEq)]
enum TermKind {
    Any,
    Boolean,
    /// A variable's text, which stands for a number or a boolean where it meets one.
    Untyped,
}

struct Term {
    code: String,
    kind: TermKind,
}

impl Term {
    fn value(code: String) -> Self {
        Self { code, kind: TermKind::Any }
    }

    fn boolean(code: String) -> Self {
        Self { code, kind: TermKind::Boolean }
    }

    /// Some operands are written twice, so a chain of them doubles at each link.
    fn bounded(self) -> Result<Self, String> {
        (self.code.len() <= MAX_EXPRESSION_BYTES)
            .then_some(self)
            .ok_or("it is too long; split it into several assertions".to_owned())
    }

    fn as_condition(&self) -> String {
        if self.kind == TermKind::Boolean { self.code.clone() } else { format!("({} | truthy)", self.code) }
    }

    fn like(&self, other: &str) -> String {
        if self.kind == TermKind::Untyped { format!("({} | like({other}))", self.code) } else { self.code.clone() }
    }

    /// Jinja compares values of any two types, and takes `true` for 1, so its operators would pass too much.
    fn combined(&self, operator: &str, other: &Self) -> Self {
        let (left, right) = (self.like(&other.code), other.like(&self.code));
        match operator {
            "and" | "or" => Self::boolean(format!("({} {operator} {})", self.as_condition(), other.as_condition())),
            "==" => Self::boolean(format!("({left} | same_as({right}))")),
            "!=" => Self::boolean(format!("(not ({left} | same_as({right})))")),
            "in" => Self::boolean(format!(
                "({} | index_of({}) >= 0)",
                other.code,
                self.like(&format!("{} | first | default(none)", other.code))
            )),
            "%" => Self::value(format!("({} | remainder({}))", self.like("0"), other.like("0"))),
            "+" | "-" | "*" | "/" => Self::value(format!("({} {operator} {})", self.like("0"), other.like("0"))),
            _ => Self::boolean(format!("({left} | order({right}) {operator} 0)")),
        }
    }
}

struct Parser<'a> {
    tokens: Peekable<std::vec::IntoIter<&'a str>>,
    names: &'a Names,
    /// The variables that are text. They are handed over as values, and never become part of the code.
    given: Map<String, Value>,
}

/// The assertion of ours for an expression.
pub fn translate(written: &str, names: &Names) -> Result<Value, String> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"\{\{[\w.]+\}\}|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?|\w+|[=!]==?|[<>]=|&&|\|\||\S"#;
        Regex::new(pattern).expect("a fixed pattern")
    });
    let tokens: Vec<&str> = TOKEN.find_iter(written).map(|token| token.as_str()).collect();
    if tokens.len() > MAX_TOKENS {
        return Err(format!("it has more than {MAX_TOKENS} parts; split it into several assertions"));
    }
    let mut parser = Parser { tokens: tokens.into_iter().peekable(), names, given: Map::new() };
    let whole = parser.conditional()?;
    let assertion =
        json!({"expression": whole.as_condition(), "with": Some(parser.given).filter(|given| !given.is_empty())});
    parser.tokens.next().map_or(Ok(assertion), |token| Err(format!("`{token}` is not expected there")))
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
            left = left.combined(operator, &right).bounded()?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Term, String> {
        if self.takes("not") || self.takes("!") {
            return Ok(Term::boolean(format!("(not {})", self.unary()?.as_condition())));
        } else if self.takes("+") {
            return Ok(Term::value(self.unary()?.like("0")));
        } else if self.takes("-") {
            return Ok(Term::value(format!("(-{})", self.unary()?.like("0"))));
        }
        let mut term = self.atom()?.bounded()?;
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
            "true" | "false" => return Ok(Term::boolean(token.to_owned())),
            "null" => "none".to_owned(),
            "response" => "data".to_owned(),
            "PI" => std::f64::consts::PI.to_string(),
            "E" => std::f64::consts::E.to_string(),
            _ if token.starts_with(|c: char| c.is_ascii_digit()) => token.to_owned(),
            _ if token.len() > 1 && token.starts_with('.') => format!("0{token}"),
            _ if token.len() > 1 && token.starts_with(['"', '\'']) => {
                let escaped = token[1..token.len() - 1].replace("\\'", "'").replace("\\\"", "\"").replace('"', "\\\"");
                let text: String = serde_json::from_str(&format!("\"{escaped}\""))
                    .map_err(|_| format!("{token} has an unknown escape"))?;
                let piece = |(plain, name): (&str, Option<&str>)| {
                    let variable = name.map(|name| format!(" ~ {}", self.variable(name).code)).unwrap_or_default();
                    literal_text(&Value::from(plain).to_string()) + &variable
                };
                format!("({})", Names::pieces(&text).map(piece).collect::<Vec<_>>().join(" ~ "))
            }
            _ if !token.contains(char::is_alphanumeric) => return Err(format!("`{token}` is not expected there")),
            _ if self.takes("(") => call(token, &self.list(")")?)?,
            _ if !token.starts_with('{') && self.names.find(token).1 == Origin::Process => {
                return Err(format!("nothing is called `{}`; the reply is `response`", text::excerpt(token, 60)));
            }
            _ => return Ok(self.variable(token.trim_matches(['{', '}']))),
        }))
    }

    fn variable(&mut self, name: &str) -> Term {
        let (code, origin) = self.names.find(name);
        if origin == Origin::Extracted {
            return Term::value(code);
        }
        self.given.insert(code.clone(), format!("${{{code}}}").into());
        Term { code, kind: TermKind::Untyped }
    }
}

fn call(function: &str, arguments: &[String]) -> Result<String, String> {
    let is_filter = function == "abs" || MATHS.iter().any(|(name, _)| *name == function);
    Ok(match (function, arguments) {
        ("length", [value]) => format!("({value} | js_length)"),
        (_, [value]) if is_filter => format!("({value} | {function})"),
        ("round", [value]) => format!("(({value} + 0.5) | floor)"),
        ("sign", [value]) => format!("({value} | order(0))"),
        ("if", [condition, then, otherwise]) => format!("({then} if ({condition} | truthy) else {otherwise})"),
        ("min" | "max", [list]) => format!("({list} | map('number') | {function})"),
        ("min" | "max", [_, ..]) => call(function, &[format!("[{}]", arguments.join(", "))])?,
        ("pow", [base, power]) => format!("({base} ** {power})"),
        ("roundTo", [value, digits]) => format!("(({value} * 10 ** {digits} + 0.5) | floor / 10 ** {digits})"),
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

    #[test]
    fn a_chain_that_would_double_at_each_link_is_refused() {
        for written in ["{{a}}".to_owned() + &" == {{a}}".repeat(90), "roundTo(1, ".repeat(35) + "1" + &")".repeat(35)]
        {
            assert!(translate(&written, &Names::new("")).unwrap_err().contains("too long"));
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_is_accepted_is_an_expression_of_ours(written in "(response|\\.a|\\.length|\\[0\\]|1|'é'| and |not |==|<|\\(|\\)|-|\\^|\\?|:|,|max\\(|'|\"|\\\\|\\{\\{a}}|\\{\\{|1e9|\\.5|07|\\.|界|\\[|]| in |%|roundTo\\(){1,7}") {
            if let Ok(ours) = translate(&written, &Names::new("")) {
                prop_assert!(Expression::parse(ours["expression"].as_str().unwrap(), None).is_ok(), "{}", ours);
            }
        }
    }
}
