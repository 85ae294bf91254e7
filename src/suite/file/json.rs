//! JSON, with comments allowed, into nodes.

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};

use super::node::{MAX_DEPTH, Node, NodeKind, Span, SyntaxError, SyntaxErrorKind};

pub fn parse(text: &str) -> Result<Option<Node>, SyntaxError> {
    let options = ParseOptions {
        allow_comments: true,
        allow_loose_object_property_names: false,
        allow_trailing_commas: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options).map_err(|error| {
        let range = error.range();
        SyntaxErrorKind::Json {
            detail: error.kind().to_string(),
        }
        .at((range.start..range.end).into())
    })?;
    parsed.value.map(|value| convert(value, 0)).transpose()
}

fn span_of(ranged: &impl Ranged) -> Span {
    (ranged.start()..ranged.end()).into()
}

fn convert(value: Value, depth: usize) -> Result<Node, SyntaxError> {
    let span = span_of(&value);
    if depth > MAX_DEPTH {
        return Err(SyntaxErrorKind::TooDeep.at(span));
    }
    let kind = match value {
        Value::StringLit(text) => NodeKind::Quoted(text.value.into()),
        Value::NumberLit(number) => NodeKind::Plain(number.value.into()),
        Value::BooleanLit(flag) => NodeKind::Plain(flag.value.to_string().into()),
        Value::NullKeyword(_) => NodeKind::Plain("null".into()),
        Value::Array(array) => NodeKind::List(
            array
                .elements
                .into_iter()
                .map(|item| convert(item, depth + 1))
                .collect::<Result<_, _>>()?,
        ),
        Value::Object(object) => {
            let entries = object.properties.into_iter().map(|property| {
                let key = Node {
                    span: span_of(&property.name),
                    kind: NodeKind::Quoted(property.name.as_str().into()),
                };
                Ok((key, convert(property.value, depth + 1)?))
            });
            NodeKind::Map(entries.collect::<Result<_, _>>()?)
        }
    };
    Ok(Node { kind, span })
}
