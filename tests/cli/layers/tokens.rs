//! Reads raw tokens, which is all that the inside of a macro or an attribute has.

use proc_macro2::{Delimiter, TokenStream, TokenTree};

fn is_punctuation(token: Option<&TokenTree>, wanted: char) -> bool {
    matches!(token, Some(TokenTree::Punct(punctuation)) if punctuation.as_char() == wanted)
}

fn is_word(token: Option<&TokenTree>, wanted: &[&str]) -> bool {
    matches!(token, Some(TokenTree::Ident(word)) if wanted.iter().any(|wanted| word == wanted))
}

/// What follows a leading `::`.
fn after_separator(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    let has_separator = is_punctuation(tokens.first(), ':') && is_punctuation(tokens.get(1), ':');
    has_separator.then(|| &tokens[2..])
}

/// Each path among the tokens, with its line. `prefix` is what stands before the braces of a grouped import.
pub fn paths(stream: TokenStream, prefix: &[String]) -> Vec<(Vec<String>, usize)> {
    let tokens: Vec<TokenTree> = stream.into_iter().collect();
    let mut found = Vec::new();
    let mut path = prefix.to_vec();
    let mut rest = &tokens[..];
    while let Some((token, following)) = rest.split_first() {
        rest = following;
        match token {
            TokenTree::Ident(word) => {
                path.push(word.to_string());
                if let Some(continuation) = after_separator(rest) {
                    rest = continuation;
                    continue;
                }
                found.push((path, word.span().start().line));
            }
            TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
                found.extend(paths(group.stream(), &path));
            }
            TokenTree::Group(group) => found.extend(paths(group.stream(), &[])),
            // A path may also end in `::*` or `::<`.
            _ if path.len() > prefix.len() => found.push((path, token.span().start().line)),
            _ => {}
        }
        path = prefix.to_vec();
    }
    found
}

/// The paths that an attribute gives in quotes, as in `#[serde(default = "crate::util::yes")]`.
pub fn quoted_paths(stream: TokenStream) -> Vec<(Vec<String>, usize)> {
    let mut found = Vec::new();
    for token in stream {
        let text = token.to_string();
        if matches!(token, TokenTree::Literal(_)) && text.contains("::") {
            let path = text.trim_matches('"').split("::").map(str::to_owned).collect();
            found.push((path, token.span().start().line));
        }
    }
    found
}

/// The lines that have `Result<_, String>`, or say the same in another way.
pub fn lines_with_string_errors(stream: TokenStream) -> Vec<usize> {
    let tokens: Vec<TokenTree> = stream.into_iter().collect();
    let mut lines = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        if let TokenTree::Group(group) = token {
            lines.extend(lines_with_string_errors(group.stream()));
        }
        let rest = &tokens[index + 1..];
        let is_in_result = is_word(Some(token), &["Result", "Ok", "Err"]) && second_type_is_string(rest);
        let is_associated_type = is_word(Some(token), &["Err", "Error"])
            && is_punctuation(rest.first(), '=')
            && is_word(rest.get(1), &["String"]);
        if is_in_result || is_associated_type {
            lines.push(token.span().start().line);
        }
    }
    lines
}

/// Whether the tokens start with `<_, String>` or `::<_, String>`.
fn second_type_is_string(tokens: &[TokenTree]) -> bool {
    let tokens = after_separator(tokens).unwrap_or(tokens);
    if !is_punctuation(tokens.first(), '<') {
        return false;
    }
    let mut depth = 1;
    let mut commas = 0;
    for pair in tokens.windows(2) {
        let previous = pair.first();
        let token = pair.last();
        let closes = is_punctuation(token, '>') && !is_punctuation(previous, '-');
        if depth == 1 && (closes || is_punctuation(token, ',')) {
            if commas == 1 || closes {
                return commas == 1 && is_word(previous, &["String"]);
            }
            commas += 1;
        } else if closes {
            depth -= 1;
        } else if is_punctuation(token, '<') {
            depth += 1;
        }
    }
    false
}
