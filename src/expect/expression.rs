//! Assertions written as Jinja expressions over the view and the saved values.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use minijinja::value::{Serde, ValueKind};
use minijinja::{Environment, ErrorKind, UndefinedBehavior};
use serde_json::Value;

use super::display::show;
use crate::record::{Failure, View};
use crate::util::text;

pub const MAX_EXPRESSION_BYTES: usize = 20_000;
/// Jinja's compiler recurses once for each operator of a chain.
const MAX_OPERATORS: usize = 2000;

static JINJA: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(100_000));
    super::filters::add_to(&mut environment);
    environment
});

/// Two plain operands around `<` or `>`, and a filter or call that changes the second.
static ORDERING: LazyLock<regex::Regex> = LazyLock::new(|| {
    let operand = r#"([\w.\[\]]+|'[^']*'|"[^"]*")"#;
    regex::Regex::new(&format!(r"{operand}\s*[<>]=?\s*{operand}\s*([|(])?")).expect("a fixed pattern")
});

pub struct Expression {
    written: String,
    /// What it reads, such as `data.total`.
    inputs: Vec<String>,
    /// Further values that it can name.
    pub given: serde_json::Map<String, Value>,
}

#[derive(Debug, thiserror::Error)]
pub enum ExpressionError {
    #[error("it is over the limit of {MAX_EXPRESSION_BYTES} bytes; split it into several")]
    TooLong,
    #[error("it is over the limit of {MAX_OPERATORS} operators; split it into several")]
    TooManyOperators,
    #[error(
        "{}; write for example `data.total == data.price * 2 and ms < 500`",
        .0.detail().unwrap_or("not an expression")
    )]
    Syntax(#[from] minijinja::Error),
    #[error("nothing is called `{name}`; {advice}")]
    UnknownName { name: String, advice: String },
}

/// The values that an expression can name.
type Scope<'a> = BTreeMap<&'a str, &'a Value>;

impl Expression {
    /// `saved` are the names that will have values besides those of the view; `None` checks no names.
    pub fn parse(written: &str, saved: Option<&[String]>) -> Result<Self, ExpressionError> {
        static OPERATOR: LazyLock<regex::Regex> = LazyLock::new(|| {
            regex::Regex::new(r"[-+*/%~|.<>(\[]|[=!]=|\b(?:and|or|not|in|is|if)\b").expect("a fixed pattern")
        });
        if written.len() > MAX_EXPRESSION_BYTES {
            return Err(ExpressionError::TooLong);
        }
        if OPERATOR.find_iter(written).count() > MAX_OPERATORS {
            return Err(ExpressionError::TooManyOperators);
        }
        let compiled = JINJA.compile_expression(written)?;
        let mut inputs: Vec<String> = compiled.undeclared_variables(true).into_iter().collect();
        inputs.retain(|input| JINJA.globals().all(|(global, _)| global != input));
        inputs.sort();
        if let Some(saved) = saved {
            check_names(&inputs, saved)?;
        }
        Ok(Self {
            written: written.to_owned(),
            inputs,
            given: Default::default(),
        })
    }

    pub fn check(&self, view: &View, saved: &BTreeMap<String, Value>) -> Result<(), Failure> {
        let mut scope = Scope::new();
        scope.extend(
            saved
                .iter()
                .chain(&self.given)
                .map(|(name, value)| (name.as_str(), value)),
        );
        scope.extend(View::KEYS.into_iter().filter_map(|key| Some((key, view.0.get(key)?))));
        let failed = |what: &str| Failure::failed(format!("{self} {what}{}", self.describe_inputs(&scope)));
        if let Some((left, right)) = self.mixed_ordering(&scope) {
            return Err(failed(&format!("orders a {left} against a {right}")));
        }
        match evaluate(&self.written, &scope) {
            Ok(value) if value.kind() == ValueKind::Bool && value.is_true() => Ok(()),
            Ok(value) if value.kind() == ValueKind::Bool || value.is_undefined() => Err(failed("does not hold")),
            Ok(value) => {
                let shown = text::excerpt(&value.to_string(), 100);
                Err(Failure::error(format!("{self} must be true or false, but is {shown}")))
            }
            Err(error) if is_suites_mistake(&error) => {
                let why = error.detail().unwrap_or("it takes too long");
                Err(Failure::error(format!("{self} is not usable: {why}")))
            }
            Err(error) => {
                let why = error.detail().map_or_else(|| error.kind().to_string(), str::to_owned);
                Err(failed(&format!("cannot be worked out: {why}")))
            }
        }
    }

    /// Jinja puts values of different types in an arbitrary order, so that "900" > 1000.
    fn mixed_ordering(&self, scope: &Scope) -> Option<(ValueKind, ValueKind)> {
        let kind_of = |operand: &str| match evaluate(operand, scope) {
            Ok(value) if !value.is_undefined() => Some(value.kind()),
            _ => None,
        };
        for groups in ORDERING.captures_iter(&self.written) {
            let is_plain = groups.get(3).is_none();
            if is_plain
                && let Some(left) = kind_of(&groups[1])
                && let Some(right) = kind_of(&groups[2])
                && left != right
            {
                return Some((left, right));
            }
        }
        None
    }

    /// A line for each value that it reads.
    fn describe_inputs(&self, scope: &Scope) -> String {
        let mut lines = String::new();
        for input in &self.inputs {
            let mut keys = input.split('.');
            let root = keys.next().and_then(|name| scope.get(name));
            let found = root.and_then(|root| keys.try_fold(*root, Value::get));
            lines += &format!("\n{input} is {}", found.map_or("missing".to_owned(), show));
        }
        lines
    }
}

fn check_names(inputs: &[String], saved: &[String]) -> Result<(), ExpressionError> {
    let known: Vec<&str> = View::KEYS.into_iter().chain(saved.iter().map(String::as_str)).collect();
    let mut names = inputs.iter().filter_map(|input| input.split('.').next());
    match names.find(|name| !known.contains(name)) {
        Some(name) => Err(ExpressionError::UnknownName {
            name: name.to_owned(),
            advice: text::suggest(name, known),
        }),
        None => Ok(()),
    }
}

fn evaluate(written: &str, scope: &Scope) -> Result<minijinja::Value, minijinja::Error> {
    JINJA.compile_expression(written)?.eval(Serde(scope))
}

fn is_suites_mistake(error: &minijinja::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::UnknownFilter | ErrorKind::UnknownTest | ErrorKind::UnknownMethod | ErrorKind::OutOfFuel
    )
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "`{}`", self.written)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    const PART: &str = r#"(data|text|ms|\.a|\.n|\[0\]|\[-9\]|\[::0\]|\[1:\]|0|1|9223372036854775807|1e308|'é'|none|[-+*/%~<>()\[\],'"|]|\*\*|//|==| in | and | not | if | else | is |\|(length|abs|int|round|first|sum|sort|js_length|truthy|floor|number)|\|(order|same_as|like|index_of|remainder|round|join|batch|slice)\((0|1|text|data)\))"#;

    fn holds(written: &str) -> bool {
        let result = json!({"structuredContent": {"a": [1, "界", null], "n": i64::MIN}});
        let view = View::of_result(result, Default::default());
        Expression::parse(written, None).is_ok_and(|parsed| parsed.check(&view, &BTreeMap::new()).is_ok())
    }

    #[test]
    fn values_of_different_types_have_no_order() {
        assert!(holds("data.n < 0"));
        assert!(!holds("'900' > 1000") && !holds("'900' < 1000"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn nothing_holds_together_with_its_negation(
            start in "data|data\\.a|data\\.n|text|1",
            parts in prop::collection::vec(PART, 0..5),
        ) {
            let written = start + &parts.concat();
            let negation = format!("not ({written})");
            prop_assert!(!holds(&written) || !holds(&negation));
        }
    }
}
