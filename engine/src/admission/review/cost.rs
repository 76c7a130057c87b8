//! Tells from a small body's text whether its review may take long.
//!
//! Admission is linear in the size of an object, but a list in one of podsmith's annotations multiplies that: each
//! instance template costs a preview of the pod, and each claim a mount in each container.

use std::sync::LazyLock;

use memchr::memmem::{self, Finder};

/// For the body's length times the items of its lists. A review at this limit takes a few milliseconds.
const MAX_CHEAP: usize = 512 << 10;

static KEY: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(br#""podsmith.dev/"#));

pub(super) fn is_costly(body: &[u8]) -> bool {
    let (mut rest, mut items) = (body, 0);
    while let Some(key) = KEY.find(rest) {
        (_, rest) = split_string(&rest[key + 1..]);
        let value = rest.trim_ascii_start().strip_prefix(b":").and_then(|it| it.trim_ascii_start().strip_prefix(b"\""));
        let Some(value) = value else { continue };
        let text;
        (text, rest) = split_string(value);
        // YAML aliases can expand a few lines to a megabyte. The API server escapes the `&` of an anchor.
        if text.contains(&b'*') && (text.contains(&b'&') || memmem::find(text, br"\u0026").is_some()) {
            return true;
        }
        // Each item ends in a comma or in a line break, which is escaped.
        items += text.windows(2).filter(|pair| pair[0] == b',' || (pair[0] == b'\\' && pair[1] != b'"')).count();
    }
    body.len().saturating_mul(items) > MAX_CHEAP
}

/// Splits JSON that starts inside a string into the rest of that string and what follows its closing quote.
fn split_string(json: &[u8]) -> (&[u8], &[u8]) {
    let mut is_escaped = false;
    let end = json.iter().position(|byte| {
        let is_end = *byte == b'"' && !is_escaped;
        is_escaped = *byte == b'\\' && !is_escaped;
        is_end
    });
    end.map_or((json, &[]), |end| (&json[..end], &json[end + 1..]))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_long_list_or_an_alias_in_one_of_podsmiths_annotations_is_costly() {
        let (list, other) = ("podsmith.dev/instances", "example.com/notes");
        let rows = [
            ("a few templates", list, "- name: a\n  image: \"b\"\n".repeat(10), false),
            ("many templates", list, "- name: a\n".repeat(200), true),
            ("many templates in JSON", list, r#"{"name": "a"},"#.repeat(200), true),
            ("many claims", "podsmith.dev/claims", "db,".repeat(200), true),
            ("an alias", list, "[&a {name: a}, *a]".to_owned(), true),
            ("a wildcard", list, "[{name: a, args: ['*']}]".to_owned(), false),
            ("another annotation", other, "&a *a,".repeat(200), false),
        ];
        for (name, key, value, expected) in rows {
            let body = json!({"annotations": {key: value}, "spec": "x,".repeat(5000)});
            for text in [body.to_string(), format!("{body:#}").replace('&', r"\u0026")] {
                assert_eq!(is_costly(text.as_bytes()), expected, "{name}");
            }
        }
    }
}
