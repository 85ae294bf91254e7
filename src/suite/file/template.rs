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
    pub spelling: &'a str,
}

/// Splits `text` into literal text and placeholders. What cannot be the start of a name, as in
/// `$<5` or `${7*7}`, is text; a name with a broken ending is a mistake.
pub fn parse(text: &str) -> Result<Vec<Piece<'_>>, String> {
    let mut pieces = Vec::new();
    let (mut done, mut from) = (0, 0);
    while let Some(found) = text[from..].find('$') {
        let at = from + found;
        let rest = &text[at..];
        if rest.starts_with("$${") || rest.starts_with("$$<") {
            pieces.push(Piece::Text(&text[done..at]));
            (done, from) = (at + 1, at + 3);
        } else if let Some(placeholder) = placeholder(rest)? {
            pieces.push(Piece::Text(&text[done..at]));
            done = at + placeholder.spelling.len();
            from = done;
            pieces.push(Piece::Variable(placeholder));
        } else {
            from = at + 1;
        }
    }
    pieces.push(Piece::Text(&text[done..]));
    pieces.retain(|piece| *piece != Piece::Text(""));
    Ok(pieces)
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn placeholder(text: &str) -> Result<Option<Placeholder<'_>>, String> {
    let (open, close) = match text.as_bytes().get(1) {
        Some(b'{') => ('{', '}'),
        Some(b'<') => ('<', '>'),
        _ => return Ok(None),
    };
    if !text[2..].trim_start_matches(' ').starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
        return Ok(None);
    }
    let mut depth = 0;
    let end = text.find(|c| {
        depth += i32::from(c == open) - i32::from(c == close);
        c == close && depth == 0
    });
    let end = end.ok_or_else(|| format!("`${open}` has no closing `{close}`"))?;
    let (spelling, inner) = (&text[..=end], &text[2..end]);
    let (name, default) = inner.split_once(":-").map_or((inner, None), |(name, default)| (name, Some(default)));
    if !is_name(name.trim()) {
        return Err(format!("`{spelling}` is not a variable"));
    }
    if default.is_some_and(|default| default.contains("${") || default.contains("$<")) {
        return Err(format!("the default in `{spelling}` cannot hold another variable"));
    }
    Ok(Some(Placeholder { name: name.trim(), default, spelling }))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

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
