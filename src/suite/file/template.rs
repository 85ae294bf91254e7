//! The syntax of variables in a string.

#[derive(Debug, PartialEq)]
pub enum Piece<'a> {
    Text(&'a str),
    Variable(Placeholder<'a>),
}

#[derive(Debug, PartialEq)]
pub struct Placeholder<'a> {
    pub name: &'a str,
    pub default: Option<&'a str>,
    /// The whole placeholder as written.
    pub spelling: &'a str,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum TemplateError {
    #[error("`${open}` has no closing `{close}`")]
    Unclosed { open: char, close: char },
    #[error("`{spelling}` is not a variable")]
    BadName { spelling: String },
    #[error("the default in `{spelling}` cannot hold another variable")]
    NestedVariable { spelling: String },
}

/// Splits `text` into literal text and placeholders. What cannot be the start of a name, as in
/// `$<5` or `${7*7}`, is text; a name with a broken ending is a mistake.
pub fn parse(text: &str) -> Result<Vec<Piece<'_>>, TemplateError> {
    let mut pieces = Vec::new();
    let mut text_start = 0;
    let mut search_from = 0;
    while let Some(found) = text[search_from..].find('$') {
        let dollar = search_from + found;
        let rest = &text[dollar..];
        if rest.starts_with("$${") || rest.starts_with("$$<") {
            // The first `$` goes, and the two characters after it are text.
            pieces.push(Piece::Text(&text[text_start..dollar]));
            text_start = dollar + 1;
            search_from = dollar + 3;
        } else if let Some(placeholder) = leading_placeholder(rest)? {
            pieces.push(Piece::Text(&text[text_start..dollar]));
            text_start = dollar + placeholder.spelling.len();
            search_from = text_start;
            pieces.push(Piece::Variable(placeholder));
        } else {
            search_from = dollar + 1;
        }
    }
    pieces.push(Piece::Text(&text[text_start..]));
    pieces.retain(|piece| *piece != Piece::Text(""));
    Ok(pieces)
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The placeholder that `text` starts with, if its `$` starts one.
fn leading_placeholder(text: &str) -> Result<Option<Placeholder<'_>>, TemplateError> {
    let (open, close) = match text.as_bytes().get(1) {
        Some(b'{') => ('{', '}'),
        Some(b'<') => ('<', '>'),
        _ => return Ok(None),
    };
    if !text[2..]
        .trim_start_matches(' ')
        .starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
    {
        return Ok(None);
    }
    let mut depth = 0;
    let end = text.find(|c| {
        depth += i32::from(c == open) - i32::from(c == close);
        c == close && depth == 0
    });
    let end = end.ok_or(TemplateError::Unclosed { open, close })?;
    let spelling = &text[..=end];
    let inner = &text[2..end];
    let (name, default) = match inner.split_once(":-") {
        Some((name, default)) => (name, Some(default)),
        None => (inner, None),
    };
    if !is_name(name.trim()) {
        return Err(TemplateError::BadName {
            spelling: spelling.to_owned(),
        });
    }
    if default.is_some_and(|default| default.contains("${") || default.contains("$<")) {
        return Err(TemplateError::NestedVariable {
            spelling: spelling.to_owned(),
        });
    }
    Ok(Some(Placeholder {
        name: name.trim(),
        default,
        spelling,
    }))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn what_starts_no_name_is_text_and_a_broken_name_is_a_mistake() {
        assert_eq!(parse("$<5 or ${7*7}"), Ok(vec![Piece::Text("$<5 or ${7*7}")]));
        assert_eq!(parse("${a"), Err(TemplateError::Unclosed { open: '{', close: '}' }));
        assert!(matches!(parse("${a.b}"), Err(TemplateError::BadName { .. })));
        assert!(matches!(parse("${a:-${b}}"), Err(TemplateError::NestedVariable { .. })));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn escaped_text_reads_back_unchanged(text in "[${}<>a:\\-界 ]{0,24}") {
            let escaped = text.replace("${", "$${").replace("$<", "$$<");
            let read: String = parse(&escaped).unwrap().iter().map(|piece| match piece {
                Piece::Text(text) => *text,
                Piece::Variable(_) => "a variable",
            }).collect();
            prop_assert_eq!(read, text);
        }

        #[test]
        fn both_brackets_mean_the_same(name in "[A-Z_][a-z0-9_]{0,6}", default in "[a-z :界-]{0,8}") {
            for text in [format!("${{{name}:-{default}}}"), format!("$<{name}:-{default}>")] {
                let expected = Placeholder { name: &name, default: Some(&default), spelling: &text };
                prop_assert_eq!(parse(&text).unwrap(), [Piece::Variable(expected)]);
            }
        }

        #[test]
        fn no_text_is_lost(text in "[${}<>a:\\-界 ]{0,24}") {
            if let (Ok(pieces), false) = (parse(&text), text.contains("$$")) {
                let spelt: String = pieces.iter().map(|piece| match piece {
                    Piece::Text(text) => *text,
                    Piece::Variable(placeholder) => placeholder.spelling,
                }).collect();
                prop_assert_eq!(spelt, text);
            }
        }
    }
}
