use podsmith_yaml::Child::{Index, Key};
use podsmith_yaml::{documents, locate};

#[test]
fn paths_lead_to_lines_in_the_last_document() {
    let yaml =
        "a: 1\n---\n# x\nbase: &base\n  x: 1\nlist:\n- one\n- <<: *base\n  z:\n    deep: 1\ntwice: 1\ntwice: 2\n";
    let json = "{\n\t\"a\": 1\n}{\n\t\"list\": [\n\t\t1,\n\t\t{\"z\":\n\t\t\t2}\n\t]\n}\n";
    for (name, text, path, line) in [
        ("root", yaml, &[][..], 4),
        ("key's line", yaml, &[Key("list")], 6),
        ("nested", yaml, &[Key("list"), Index(1), Key("z"), Key("deep")], 10),
        ("missing key", yaml, &[Key("list"), Index(1), Key("absent"), Key("z")], 8),
        ("missing item", yaml, &[Key("list"), Index(2)], 6),
        ("merged", yaml, &[Key("list"), Index(1), Key("x")], 5),
        ("duplicate", yaml, &[Key("twice")], 12),
        ("key of another document", yaml, &[Key("a")], 4),
        ("joined JSON", json, &[Key("list"), Index(1), Key("z")], 6),
        ("mark and CRLF", "a: 1\r\n---\r\n\u{feff}a:\r\n  b: 1\r\n", &[Key("a"), Key("b")], 4),
        ("indented document", "\n  a: 1\n  b: 1\n", &[Key("b")], 3),
    ] {
        let start = documents(text).unwrap().last().unwrap().line;
        assert_eq!(locate(text, start, path), line, "{name}");
    }
}

#[test]
fn a_strict_document_is_found_from_line_one() {
    assert_eq!(locate("# x\n---\na:\n  on: 1\n", 1, &[Key("a"), Key("on")]), 4);
}

#[test]
fn other_documents_are_not_parsed() {
    assert_eq!(locate("[broken\n---\na: 1\nb: 1\n---\n[broken", 3, &[Key("b")]), 4);
}
