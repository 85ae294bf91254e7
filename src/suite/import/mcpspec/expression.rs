//! Their expression language, rewritten in ours.

use std::iter::Peekable;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value, json};

use super::names::{Names, Origin};
use crate::expect::{MATHS, MAX_EXPRESSION_BYTES};
use crate::suite::file::literal_text;
use crate::suite::import::shared::path_part;
use crate::util::text;

/// Bounds how deep parsing and evaluating recurse.
const MAX_TOKENS: usize = 200;
/// From the loosest to the tightest: their spellings, each with ours.
const LEVELS: [&[(&str, &str)]; 5] = [
    &[("or", "or"), ("||", "or")],
    &[("and", "and"), ("&&", "and")],
    &[
        ("==", "=="),
        ("===", "=="),
        ("!=", "!="),
        ("!==", "!="),
        ("<", "<"),
        ("<=", "<="),
        (">", ">"),
        (">=", ">="),
        ("in", "in"),
    ],
    &[("+", "+"), ("-", "-")],
    &[("*", "*"), ("/", "/"), ("%", "%")],
];

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum TranslationError {
    #[error("it is too long; split it into several assertions")]
    TooLong,
    #[error("it has more than {MAX_TOKENS} parts; split it into several assertions")]
    TooManyTokens,
    #[error("`{0}` is not expected there")]
    Unexpected(String),
    #[error("a `{0}` is missing")]
    Missing(&'static str),
    #[error("a name is missing after `.`")]
    MissingMember,
    #[error("it ends too early")]
    Unfinished,
    #[error("{0} has an unknown escape")]
    UnknownEscape(String),
    #[error("nothing is called `{}`; the reply is `response`", text::excerpt(.0, 60))]
    UnknownName(String),
    #[error("there is no function `{name}` of {}", text::count(*arguments, "argument"))]
    UnknownFunction { name: String, arguments: usize },
}

#[derive(Clone, Copy, PartialEq)]
enum TermKind {
    Any,
    Boolean,
    /// A variable's text, which stands for a number or a boolean where it meets one.
    Untyped,
}

/// A part of the expression, in our language.
struct Term {
    code: String,
    kind: TermKind,
}

impl Term {
    fn value(code: String) -> Self {
        Self {
            code,
            kind: TermKind::Any,
        }
    }

    fn boolean(code: String) -> Self {
        Self {
            code,
            kind: TermKind::Boolean,
        }
    }

    /// Some operands are written twice, so a chain of them doubles at each link.
    fn bounded(self) -> Result<Self, TranslationError> {
        if self.code.len() > MAX_EXPRESSION_BYTES {
            return Err(TranslationError::TooLong);
        }
        Ok(self)
    }

    fn as_condition(&self) -> String {
        if self.kind == TermKind::Boolean {
            self.code.clone()
        } else {
            format!("({} | truthy)", self.code)
        }
    }

    /// The code, in which untyped text takes the type of `other`.
    fn like(&self, other: &str) -> String {
        if self.kind == TermKind::Untyped {
            format!("({} | like({other}))", self.code)
        } else {
            self.code.clone()
        }
    }

    /// Jinja compares values of any two types, and takes `true` for 1, so its operators would pass too much.
    fn combined(&self, operator: &str, other: &Self) -> Self {
        let left = self.like(&other.code);
        let right = other.like(&self.code);
        match operator {
            "and" | "or" => Self::boolean(format!("({} {operator} {})", self.as_condition(), other.as_condition())),
            "==" => Self::boolean(format!("({left} | same_as({right}))")),
            "!=" => Self::boolean(format!("(not ({left} | same_as({right})))")),
            "in" => {
                let item = self.like(&format!("{} | first | default(none)", other.code));
                Self::boolean(format!("({} | index_of({item}) >= 0)", other.code))
            }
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
pub fn translate(written: &str, names: &Names) -> Result<Value, TranslationError> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"\{\{[\w.]+\}\}|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?|\w+|[=!]==?|[<>]=|&&|\|\||\S"#;
        Regex::new(pattern).expect("a fixed pattern")
    });
    let tokens: Vec<&str> = TOKEN.find_iter(written).map(|token| token.as_str()).collect();
    if tokens.len() > MAX_TOKENS {
        return Err(TranslationError::TooManyTokens);
    }
    let mut parser = Parser {
        tokens: tokens.into_iter().peekable(),
        names,
        given: Map::new(),
    };
    let whole = parser.conditional()?;
    if let Some(token) = parser.tokens.next() {
        return Err(TranslationError::Unexpected(token.to_owned()));
    }
    let mut assertion = json!({"expression": whole.as_condition()});
    if !parser.given.is_empty() {
        assertion["with"] = parser.given.into();
    }
    Ok(assertion)
}

impl Parser<'_> {
    /// Consumes `token` if it comes next.
    fn takes(&mut self, token: &str) -> bool {
        self.tokens.next_if_eq(&token).is_some()
    }

    /// A whole expression, and the token that has to end it.
    fn until(&mut self, end: &'static str) -> Result<Term, TranslationError> {
        let term = self.conditional()?;
        if self.takes(end) {
            Ok(term)
        } else {
            Err(TranslationError::Missing(end))
        }
    }

    fn conditional(&mut self) -> Result<Term, TranslationError> {
        let condition = self.binary(0)?;
        if !self.takes("?") {
            return Ok(condition);
        }
        let then = self.until(":")?;
        let otherwise = self.conditional()?;
        Ok(Term::value(format!(
            "({} if {} else {})",
            then.code,
            condition.as_condition(),
            otherwise.code
        )))
    }

    fn binary(&mut self, level: usize) -> Result<Term, TranslationError> {
        let Some(operators) = LEVELS.get(level) else {
            return self.unary();
        };
        let mut left = self.binary(level + 1)?;
        while let Some((_, operator)) = operators.iter().find(|(theirs, _)| self.takes(theirs)) {
            let right = self.binary(level + 1)?;
            left = left.combined(operator, &right).bounded()?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Term, TranslationError> {
        if self.takes("not") || self.takes("!") {
            Ok(Term::boolean(format!("(not {})", self.unary()?.as_condition())))
        } else if self.takes("+") {
            Ok(Term::value(self.unary()?.like("0")))
        } else if self.takes("-") {
            Ok(Term::value(format!("(-{})", self.unary()?.like("0"))))
        } else {
            self.postfix()
        }
    }

    /// An atom with the members, indexes and powers that follow it.
    fn postfix(&mut self) -> Result<Term, TranslationError> {
        let mut term = self.atom()?.bounded()?;
        loop {
            let code = if self.takes(".") {
                self.member_of(&term.code)?
            } else if self.takes("[") {
                format!("{}[{}]", term.code, self.until("]")?.code)
            } else if self.takes("^") {
                format!("({} ** {})", term.code, self.unary()?.code)
            } else {
                return Ok(term);
            };
            term = Term::value(code);
        }
    }

    fn member_of(&mut self, owner: &str) -> Result<String, TranslationError> {
        match self
            .tokens
            .next_if(|key| key.chars().all(|c| c.is_alphanumeric() || c == '_'))
        {
            Some("length") => Ok(format!("({owner} | js_length)")),
            Some(key) => Ok(format!("{owner}{}", path_part(key))),
            None => Err(TranslationError::MissingMember),
        }
    }

    fn list(&mut self, end: &'static str) -> Result<Vec<String>, TranslationError> {
        let mut items = Vec::new();
        while !self.takes(end) {
            if !items.is_empty() && !self.takes(",") {
                return Err(TranslationError::Missing(end));
            }
            items.push(self.conditional()?.code);
        }
        Ok(items)
    }

    fn atom(&mut self) -> Result<Term, TranslationError> {
        let token = self.tokens.next().ok_or(TranslationError::Unfinished)?;
        let code = match token {
            "(" => return self.until(")"),
            "[" => format!("[{}]", self.list("]")?.join(", ")),
            "true" | "false" => return Ok(Term::boolean(token.to_owned())),
            "null" => "none".to_owned(),
            "response" => "data".to_owned(),
            "PI" => std::f64::consts::PI.to_string(),
            "E" => std::f64::consts::E.to_string(),
            _ if token.starts_with(|c: char| c.is_ascii_digit()) => token.to_owned(),
            _ if token.len() > 1 && token.starts_with('.') => format!("0{token}"),
            _ if token.len() > 1 && token.starts_with(['"', '\'']) => self.string(token)?,
            _ => return self.named(token),
        };
        Ok(Term::value(code))
    }

    /// A quoted text, in which variables are joined in.
    fn string(&mut self, token: &str) -> Result<String, TranslationError> {
        let unquoted = token[1..token.len() - 1].replace("\\'", "'").replace("\\\"", "\"");
        let as_json = format!("\"{}\"", unquoted.replace('"', "\\\""));
        let text: String =
            serde_json::from_str(&as_json).map_err(|_| TranslationError::UnknownEscape(token.to_owned()))?;
        let mut parts = Vec::new();
        for (plain, name) in Names::pieces(&text) {
            parts.push(literal_text(&Value::from(plain).to_string()));
            if let Some(name) = name {
                parts.push(self.variable(name).code);
            }
        }
        Ok(format!("({})", parts.join(" ~ ")))
    }

    /// A call, or a variable. Only one that the collection sets may go without braces.
    fn named(&mut self, token: &str) -> Result<Term, TranslationError> {
        if !token.contains(char::is_alphanumeric) {
            return Err(TranslationError::Unexpected(token.to_owned()));
        }
        if self.takes("(") {
            return Ok(Term::value(call(token, &self.list(")")?)?));
        }
        if !token.starts_with('{') && matches!(self.names.find(token), (_, Origin::Process)) {
            return Err(TranslationError::UnknownName(token.to_owned()));
        }
        Ok(self.variable(token.trim_matches(['{', '}'])))
    }

    fn variable(&mut self, name: &str) -> Term {
        let (code, origin) = self.names.find(name);
        if origin == Origin::Extracted {
            return Term::value(code);
        }
        self.given.insert(code.clone(), format!("${{{code}}}").into());
        Term {
            code,
            kind: TermKind::Untyped,
        }
    }
}

fn call(function: &str, arguments: &[String]) -> Result<String, TranslationError> {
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
        _ => {
            return Err(TranslationError::UnknownFunction {
                name: function.to_owned(),
                arguments: arguments.len(),
            });
        }
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::expect::Expression;

    #[test]
    fn a_chain_that_would_double_at_each_link_is_refused() {
        for written in [
            "{{a}}".to_owned() + &" == {{a}}".repeat(90),
            "roundTo(1, ".repeat(35) + "1" + &")".repeat(35),
        ] {
            assert_eq!(translate(&written, &Names::new("")), Err(TranslationError::TooLong));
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
