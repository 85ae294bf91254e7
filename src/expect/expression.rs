//! Assertions written as Jinja expressions over the view and the saved values.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use minijinja::value::{Serde, ValueKind};
use minijinja::{Environment, ErrorKind, UndefinedBehavior};
use serde_json::Value;

use super::test::show;
use crate::text;
use crate::transcript::{Fault, View};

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

impl Expression {
    /// `saved` are the names that will have values besides those of the view; `None` checks no names.
    pub fn parse(written: &str, saved: Option<&[String]>) -> Result<Self, String> {
        let syntax = |error: minijinja::Error| {
            format!(
                "{}; write for example `data.total == data.price * 2 and ms < 500`",
                error.detail().unwrap_or("not an expression")
            )
        };
        let mut inputs: Vec<String> =
            JINJA.compile_expression(written).map_err(syntax)?.undeclared_variables(true).into_iter().collect();
        inputs.retain(|input| JINJA.globals().all(|(global, _)| global != input));
        inputs.sort();
        let known: Vec<&str> = View::KEYS.into_iter().chain(saved.into_iter().flatten().map(String::as_str)).collect();
        match inputs
            .iter()
            .filter_map(|input| input.split('.').next())
            .find(|name| saved.is_some() && !known.contains(name))
        {
            Some(unknown) => Err(format!("nothing is called `{unknown}`; {}", text::suggest(unknown, known))),
            None => Ok(Self { written: written.to_owned(), inputs, given: Default::default() }),
        }
    }

    pub fn check(&self, view: &View, saved: &BTreeMap<String, Value>) -> Result<(), Fault> {
        let mut scope: BTreeMap<&str, &Value> =
            saved.iter().chain(&self.given).map(|(name, value)| (name.as_str(), value)).collect();
        scope.extend(View::KEYS.into_iter().filter_map(|key| Some((key, view.0.get(key)?))));
        let inputs = || {
            let describe = |input: &String| {
                let mut keys = input.split('.');
                let found =
                    keys.next().and_then(|name| scope.get(name)).and_then(|root| keys.try_fold(*root, Value::get));
                format!("\n{input} is {}", found.map_or("missing".to_owned(), show))
            };
            self.inputs.iter().map(describe).collect::<String>()
        };
        let evaluate =
            |written: &str| JINJA.compile_expression(written).and_then(|expression| expression.eval(Serde(&scope)));
        // Jinja puts values of different types in an arbitrary order, so that "900" > 1000.
        for groups in ORDERING.captures_iter(&self.written).filter(|groups| groups.get(3).is_none()) {
            let kinds = [1, 2].map(|side| {
                evaluate(&groups[side]).ok().filter(|value| !value.is_undefined()).map(|value| value.kind())
            });
            if let [Some(left), Some(right)] = kinds
                && left != right
            {
                return Err(Fault::failed(format!("{self} orders a {left} against a {right}{}", inputs())));
            }
        }
        match evaluate(&self.written) {
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::UnknownFilter | ErrorKind::UnknownTest | ErrorKind::UnknownMethod | ErrorKind::OutOfFuel
                ) =>
            {
                Err(Fault::error(format!("{self} is not usable: {}", error.detail().unwrap_or("it takes too long"))))
            }
            Ok(value) if value.kind() == ValueKind::Bool && value.is_true() => Ok(()),
            Ok(value) if value.kind() == ValueKind::Bool || value.is_undefined() => {
                Err(Fault::failed(format!("{self} does not hold{}", inputs())))
            }
            Ok(value) => Err(Fault::error(format!(
                "{self} must be true or false, but is {}",
                text::excerpt(&value.to_string(), 100)
            ))),
            Err(error) => Err(Fault::failed(format!(
                "{self} cannot be worked out: {}{}",
                error.detail().map_or_else(|| error.kind().to_string(), str::to_owned),
                inputs()
            ))),
        }
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "`{}`", self.written)
    }
}
