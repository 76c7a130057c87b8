use podsmith_yaml::{decode, documents, strict};
use serde_json::{Value, json};

/// Single documents and what they mean. The `kubectl` module checks the same rows against the real thing.
pub fn value_cases() -> Vec<(&'static str, &'static str, Value)> {
    vec![
        ("octal", "a: [0644, 0o17, -010, 089, '0644']", json!({"a": [420, 15, -8, 89, "0644"]})),
        ("other bases", "a: [0x1F, 0b11, 1_000, +1, 0x, 1:30]", json!({"a": [31, 3, 1000, 1, "0x", "1:30"]})),
        ("floats", "a: [1.0, 1e3, .5, -0.0, 1e400, 1.2.3]", json!({"a": [1, 1000, 0.5, 0, "1e400", "1.2.3"]})),
        ("not floats", "a: [-inf, +nan, ., 1e, _1]", json!({"a": ["-inf", "+nan", ".", "1e", "_1"]})),
        ("large integers", "a: [9223372036854775807, 1e21]", json!({"a": [i64::MAX, 1e21]})),
        ("booleans", "a: [yes, No, ON, n, yEs, 'yes']", json!({"a": [true, false, true, false, "yEs", "yes"]})),
        ("nulls and dates", "a:\nb: [~, Null, 2001-01-01]", json!({"a": null, "b": [null, null, "2001-01-01"]})),
        ("tags", "a: [!!str 1, !!int '1', !x 1, !!binary aGk=]", json!({"a": ["1", 1, "1", "hi"]})),
        ("empty tagged text", "a: !!str\nb: &b\nc: *b", json!({"a": "", "b": null, "c": null})),
        ("keys", "on: 1\n0x10: 2\n1.50: 3\n1e6: 4", json!({"true": 1, "16": 2, "1.5": 3, "1e+06": 4})),
        ("duplicate key", "a: 1\na: 2", json!({"a": 2})),
        ("anchors", "&k a: &v [1]\nb: *v\nc: {*k : 2}", json!({"a": [1], "b": [1], "c": {"a": 2}})),
        ("key after a merge", "<<: {a: 1, b: 1}\na: 2", json!({"a": 2, "b": 1})),
        ("key before a merge", "a: 2\n<<: {a: 1}", json!({"a": 1})),
        ("list of merges", "<<: [{a: 1}, {a: 2, <<: {b: 2}}]\n'<<': 3", json!({"a": 1, "b": 2, "<<": 3})),
        ("CRLF", "a: |\r\n  x\r\n  y\r\nb: 1\r\n", json!({"a": "x\ny\n", "b": 1})),
        ("no last newline", "a: |\n  x", json!({"a": "x\n"})),
        ("tabs in comments", "#\tx\na: 1\t#\ty\n", json!({"a": 1})),
        ("tab after a colon", "a:\t1\nb:\tx\ty", json!({"a": 1, "b": "x\ty"})),
        ("unindented continuations", "a: \"x\ny\"\nb: [1,\n2\n]", json!({"a": "x y", "b": [1, 2]})),
        ("a lone dash in a list", "a: [cat, -, x]", json!({"a": ["cat", "-", "x"]})),
        ("comment against a quote", "a: \"x\"#y\nb: [1]#z", json!({"a": "x", "b": [1]})),
        ("escaped apostrophe", r#"a: ["it\'s", "\\'", "\\\'"]"#, json!({"a": ["it's", r"\'", r"\'"]})),
        (
            "backslash outside double quotes",
            "a: ['x\\', x\\'y]\nb: |\n  \\'\n",
            json!({"a": [r"x\", r"x\'y"], "b": "\\'\n"}),
        ),
        ("comment in a list", "a: [\n  x, # one\n  z # two\n]", json!({"a": ["x", "z"]})),
    ]
}

fn read(text: &str) -> Vec<(usize, Value)> {
    let documents = documents(text).unwrap_or_else(|error| panic!("{error}"));
    documents.into_iter().map(|document| (document.line, document.value)).collect()
}

#[test]
fn values_mean_what_they_do_to_kubectl() {
    let wrong: Vec<_> = value_cases()
        .into_iter()
        .map(|(name, text, expected)| (name, documents(text).map(|found| found[0].value.clone()), expected))
        .filter(|(_, found, expected)| found.as_ref() != Ok(expected))
        .collect();
    assert_eq!(wrong, []);
}

#[test]
fn files_are_split_into_documents() {
    for (name, text, lines) in [
        ("separators", "a: 1\n---\na: 1\n", [1, 3]),
        ("empty and comment-only", "---\n---\n# x\n--- # y\n\na: 1\n---\nnull\n---\na: 1\n---", [6, 10]),
        ("joined files with marks", "\u{feff}a: 1\r\n---\r\n\u{feff}a: 1\r\n", [1, 3]),
        ("mark before a separator", "a: 1\n\u{feff}---\na: 1", [1, 3]),
        ("end marker", "a: 1\n...\n---\na: 1\n...\n", [1, 4]),
        ("directive", "%YAML 1.1\n---\na: 1\n--- {a: 1}", [3, 4]),
        ("joined JSON", "\n{\n\t\"a\": 1.0\n}{\"a\": 1}\n", [2, 4]),
        ("JSON, then YAML", "{\"a\": 1}\n---\na: 1", [1, 3]),
        ("YAML that opens like JSON", "{\"a\": 1,} # x\n---\n{a: 1}", [1, 3]),
    ] {
        assert_eq!(read(text), lines.map(|line| (line, json!({"a": 1}))), "{name}");
    }
    assert_eq!(read(""), []);
}

#[test]
fn large_files_are_read() {
    let found = read(&"a: &x [1]\nb: *x\n---\n".repeat(20_000));
    assert_eq!((found.len(), found[19_999].0), (20_000, 59_998));
    assert_eq!(read(&"{\"a\": 1}\n".repeat(20_000))[19_999].0, 20_000);
    assert_eq!(read(&format!("- &x {{a: 1}}\n{}", "- *x\n".repeat(5000)))[0].1[5000], json!({"a": 1}));
    assert_eq!(read(&format!("{}1", "- ".repeat(200))).len(), 1);
    assert_eq!(read(&format!("a:\n{}- 1", "# x\n".repeat(5000))), [(1, json!({"a": [1]}))]);
}

#[test]
fn errors_name_the_line_and_the_fix() {
    for (text, line, words) in [
        ("a: 1\n---\nb:\n\tc: 1", 4, "indent with spaces"),
        ("a:\n  b: 1\n\tc: 1", 3, "indent with spaces"),
        ("a: 1\nb: {{ .Values.b }}", 2, "template"),
        ("a: 1\nb: {{ .Values.b }}:{{ .Values.c }}", 2, "template"),
        ("{{- if .Values.a }}\na: 1", 1, "template"),
        ("a:\n  b: 1\n  {{- include \"x\" . }}\nc: 1", 3, "template"),
        ("a: '{{ x }}'\nb: c: d", 2, "in quotes"),
        ("a:\n    b: 1\n  c: 1", 3, "indentation"),
        ("a: 1\nb: \"x", 2, "never closed"),
        ("a: \"C:\\dir\"", 1, "single quotes"),
        ("a: &x 1\n---\nb: *x", 3, "anchor"),
        ("a: &x [*x]", 1, "its own anchor"),
        ("a: 1\n<<: 2", 2, "takes a map"),
        ("```yaml\na: 1\n```", 1, "code fence"),
        ("a:\u{a0}1 # x\nb: 1", 1, "no-break space"),
        ("// note\na: 1", 1, "comment"),
        ("a: .inf", 1, "in quotes"),
        ("a: !!int x", 1, "remove the tag"),
        ("a: 1\n[b]: 2", 2, "must be text"),
    ] {
        for error in [documents(text).unwrap_err(), strict(text).unwrap_err()] {
            assert!(error.line == Some(line) && error.message.contains(words), "{text:?}: {error}");
        }
    }
    let error = documents("a: 1\n---\n{\"a\": 1}\n{\"a\" 1}").unwrap_err();
    assert_eq!(error.to_string(), "line 4, column 6: invalid JSON: expected `:`");
}

#[test]
fn alias_bombs_and_extreme_depth_are_refused() {
    let levels =
        |count, level: fn(usize) -> String| format!("- &a0 {{x: 1}}\n{}", (0..count).map(level).collect::<String>());
    for (text, words) in [
        (levels(9, |n| format!("- &a{} [{}]\n", n + 1, format!("*a{n},").repeat(9))), "too much data"),
        (levels(40, |n| format!("- &a{} {{a: {{<<: *a{n}}}, b: {{<<: *a{n}}}}}\n", n + 1)), "too much data"),
        (format!("- &a {}\n{}", "x".repeat(100_000), "- *a\n".repeat(1000)), "too much data"),
        (levels(300, |n| format!("- &a{} [*a{n}]\n", n + 1)), "too deeply"),
        ("[".repeat(100_000), "too deeply"),
        ("- ".repeat(100_000), "too deeply"),
    ] {
        for error in [documents(&text).unwrap_err(), strict(&text).unwrap_err()] {
            assert!(error.message.contains(words), "{}: {error}", &text[..40]);
        }
    }
    assert!(documents(&"{\"a\":".repeat(100_000)).is_err());
}

#[test]
fn strict_reads_one_document_with_no_duplicates() {
    for (text, expected) in [
        ("", Ok(json!(null))),
        ("# x\n---\na: 0644\n---\n", Ok(json!({"a": 420}))),
        ("{\n\t\"a\":\t[\n\t\t1\n\t]\n}", Ok(json!({"a": [1]}))),
        ("on: yes\n1.10: x", Ok(json!({"on": true, "1.10": "x"}))),
        ("a: 2\n<<: {a: 1, b: 1}\nb: 2", Ok(json!({"a": 2, "b": 2}))),
        ("a: 1\n'a': 2", Err("line 2, column 1: duplicate key \"a\", first set on line 1; keep one")),
        ("{\"a\": 1, \"a\": 2}", Err("line 1, column 10: duplicate key \"a\", first set on line 1; keep one")),
        (
            "a: 1\n---\nb: 1",
            Err("line 3: a second document starts here; remove the `---` above it and keep one document"),
        ),
    ] {
        assert_eq!(strict(text).map_err(|error| error.to_string()), expected.map_err(String::from), "{text:?}");
    }
}

#[test]
fn random_text_gives_a_value_or_a_one_line_error() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let text = crate::writing::random_text(&mut rng, 12);
        for error in [documents(&text).err(), strict(&text).err()].into_iter().flatten() {
            assert!(error.line.is_some() && !error.to_string().contains('\n'), "{text:?}: {error}");
        }
        assert!(podsmith_yaml::locate(&text, rng.usize(..4), &[]) >= 1);
    }
}

#[test]
fn utf_8_and_utf_16_are_decoded_and_malformed_bytes_are_located() {
    let text = "a: é😀\n";
    let utf16 = |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect::<Vec<_>>();
    for bytes in [text.into(), format!("\u{feff}{text}").into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        assert_eq!(decode(&bytes).unwrap(), text);
    }
    for (name, bytes, position) in [
        ("Latin-1", &b"a: 1\nb: \xe9\n"[..], (2, 4)),
        ("cut UTF-16", b"\xff\xfe\n\0a", (2, 1)),
        ("lone surrogate", b"\xff\xfe\0\xd8a\0", (1, 1)),
    ] {
        let error = decode(bytes).unwrap_err();
        assert_eq!(error.line.zip(error.column), Some(position), "{name}");
    }
}
