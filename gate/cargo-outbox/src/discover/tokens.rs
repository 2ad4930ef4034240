//! Rust source as a flat list of tokens. Unlike a syntax tree, that also shows what stands inside a macro.

use proc_macro2::{Delimiter, TokenStream, TokenTree};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token {
    /// With its line.
    Word(String, usize),
    /// A string literal's value.
    Text(String),
    /// Any other literal.
    Literal(String),
    /// Also each bracket.
    Mark(char),
}

impl Token {
    pub fn word(&self) -> Option<&str> {
        if let Self::Word(word, _) = self {
            Some(word)
        } else {
            None
        }
    }

    /// Without its line.
    pub fn spelling(&self) -> String {
        match self {
            Self::Word(word, _) | Self::Literal(word) => word.clone(),
            Self::Text(text) => format!("{text:?}"),
            Self::Mark(mark) => mark.to_string(),
        }
    }
}

pub(super) fn flatten(stream: TokenStream) -> Vec<Token> {
    fn add(stream: TokenStream, tokens: &mut Vec<Token>) {
        for tree in stream {
            match tree {
                TokenTree::Ident(ident) => {
                    tokens.push(Token::Word(
                        ident.to_string().trim_start_matches("r#").to_owned(),
                        ident.span().start().line,
                    ));
                }
                TokenTree::Punct(punct) => tokens.push(Token::Mark(punct.as_char())),
                TokenTree::Literal(literal) => tokens.push(match syn::Lit::new(literal.clone()) {
                    syn::Lit::Str(text) => Token::Text(text.value()),
                    _ => Token::Literal(literal.to_string()),
                }),
                TokenTree::Group(group) => {
                    let (open, close) = match group.delimiter() {
                        Delimiter::Brace => ('{', '}'),
                        Delimiter::Bracket => ('[', ']'),
                        Delimiter::Parenthesis | Delimiter::None => ('(', ')'),
                    };
                    tokens.push(Token::Mark(open));
                    add(group.stream(), tokens);
                    tokens.push(Token::Mark(close));
                }
            }
        }
    }
    let mut tokens = Vec::new();
    add(stream, &mut tokens);
    tokens
}

pub(super) fn words(tokens: &[Token]) -> impl Iterator<Item = &str> {
    tokens.iter().filter_map(Token::word)
}

pub(super) fn has_word(tokens: &[Token], wanted: &str) -> bool {
    words(tokens).any(|word| word == wanted)
}

/// What stands inside each `#[…]`, with all that follows it.
pub(super) fn attributes(tokens: &[Token]) -> impl Iterator<Item = (&[Token], &[Token])> {
    (0..tokens.len()).filter_map(|index| {
        let [Token::Mark('#'), Token::Mark('['), inside @ ..] = &tokens[index..] else {
            return None;
        };
        let mut depth = 1;
        let end = inside.iter().position(|token| {
            depth += i32::from(*token == Token::Mark('[')) - i32::from(*token == Token::Mark(']'));
            depth == 0
        })?;
        Some((&inside[..end], &inside[end + 1..]))
    })
}

/// Each `key = value` whose value is a literal.
pub(super) fn settings(tokens: &[Token]) -> impl Iterator<Item = (&str, &str)> {
    tokens.windows(3).filter_map(|three| match three {
        [
            Token::Word(key, _),
            Token::Mark('='),
            Token::Text(value) | Token::Literal(value),
        ] => Some((key.as_str(), value.as_str())),
        _ => None,
    })
}
