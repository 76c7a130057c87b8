//! Kubernetes' `$(NAME)` syntax, in commands, variables and `subPathExpr`.

/// A part of a text, as the kubelet reads it.
#[derive(Debug, PartialEq)]
pub enum Token<'a> {
    /// Plain text, with `$$` read as `$`.
    Text(&'a str),
    /// The name in `$(NAME)`.
    Reference(&'a str),
}

/// Splits a text into plain parts and references.
pub fn tokens(mut rest: &str) -> impl Iterator<Item = Token<'_>> {
    let mut can_close = true;
    std::iter::from_fn(move || {
        let (token, length) = match rest.as_bytes() {
            [] => return None,
            [b'$', b'$', ..] => (Token::Text("$"), 2),
            [b'$', b'(', ..] if can_close => match rest.find(')') {
                Some(end) => (Token::Reference(&rest[2..end]), end + 1),
                None => {
                    can_close = false;
                    (Token::Text("$("), 2)
                }
            },
            [b'$', ..] => (Token::Text("$"), 1),
            _ => {
                let end = rest.find('$').unwrap_or(rest.len());
                (Token::Text(&rest[..end]), end)
            }
        };
        rest = &rest[length..];
        Some(token)
    })
}

/// Writes a text so that the kubelet passes it on unchanged.
pub fn escape(text: &str) -> String {
    text.replace('$', "$$")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(text: &str) -> String {
        let show = |token| match token {
            Token::Text(text) => text.to_owned(),
            Token::Reference(name) => format!("<{name}>"),
        };
        tokens(text).map(show).collect()
    }

    #[test]
    fn reads_references_as_the_kubelet_does() {
        let rows = [
            ("a/$(B)/c", "a/<B>/c"),
            ("$$(B)", "$(B)"),
            ("$$$(B)", "$<B>"),
            ("$(A$(B))", "<A$(B>)"),
            ("$(open $$ $é $", "$(open $ $é $"),
        ];
        for (text, expected) in rows {
            assert_eq!(expand(text), expected, "{text}");
            assert_eq!(expand(&escape(text)), text);
        }
    }
}
