//! Assertions written as Jinja expressions over the view and the saved values.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use minijinja::value::{Serde, ValueKind};
use minijinja::{Environment, ErrorKind, UndefinedBehavior};
use serde_json::Value;

use super::test::show;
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

impl Expression {
    /// `saved` are the names that will have values besides those of the view; `None` checks no names.
    pub fn parse(written: &str, saved: Option<&[String]>) -> Result<Self, String> {
        static OPERATOR: LazyLock<regex::Regex> = LazyLock::new(|| {
            regex::Regex::new(r"[-+*/%~|.<>(\[]|[=!]=|\b(?:and|or|not|in|is|if)\b").expect("a fixed pattern")
        });
        if written.len() > MAX_EXPRESSION_BYTES {
            return Err(format!("it is over the limit of {MAX_EXPRESSION_BYTES} bytes; split it into several"));
        } else if OPERATOR.find_iter(written).count() > MAX_OPERATORS {
            return Err(format!("it is over the limit of {MAX_OPERATORS} operators; split it into several"));
        }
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

    pub fn check(&self, view: &View, saved: &BTreeMap<String, Value>) -> Result<(), Failure> {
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
                return Err(Failure::failed(format!("{self} orders a {left} against a {right}{}", inputs())));
            }
        }
        match evaluate(&self.written) {
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::UnknownFilter | ErrorKind::UnknownTest | ErrorKind::UnknownMethod | ErrorKind::OutOfFuel
                ) =>
            {
                Err(Failure::error(format!("{self} is not usable: {}", error.detail().unwrap_or("it takes too long"))))
            }
            Ok(value) if value.kind() == ValueKind::Bool && value.is_true() => Ok(()),
            Ok(value) if value.kind() == ValueKind::Bool || value.is_undefined() => {
                Err(Failure::failed(format!("{self} does not hold{}", inputs())))
            }
            Ok(value) => Err(Failure::error(format!(
                "{self} must be true or false, but is {}",
                text::excerpt(&value.to_string(), 100)
            ))),
            Err(error) => Err(Failure::failed(format!(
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    const PART: &str = r#"(data|text|ms|\.a|\.n|\[0\]|\[-9\]|\[::0\]|\[1:\]|0|1|9223372036854775807|1e308|'é'|none|[-+*/%~<>()\[\],'"|]|\*\*|//|==| in | and | not | if | else | is |\|(length|abs|int|round|first|sum|sort|js_length|truthy|floor|number)|\|(order|same_as|like|index_of|remainder|round|join|batch|slice)\((0|1|text|data)\))"#;

    proptest! {
            #![proptest_config(crate::seeded())]

            #[test]
            fn nothing_holds_together_with_its_negation(parts in prop::collection::vec(PART, 0..5), start in "data|data\\.a|data\\.n|text|1") {
                let view = View::of_result(json!({"structuredContent": {"a": [1, "界", null], "n": i64::MIN}}), Default::default());
                let holds = |written: &str| Expression::parse(written, None).map(|parsed| parsed.check(&view, &BTreeMap::new()).is_ok());
                let written = start + &parts.concat();
                let negation = format!("not ({written})");
    prop_assert!(holds(&written) != Ok(true) || holds(&negation) != Ok(true));
            }
        }
}
