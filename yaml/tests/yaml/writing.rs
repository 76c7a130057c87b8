use fastrand::Rng;
use podsmith_yaml::{documents, to_string};
use serde_json::{Value, json};

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "\n", "\n", "\n", " ", " ", "\t", "\r", "a", "b c", "yes", "n", "null", "~", "0", "644", "1e3", "0x1f", "_", ".",
    ".inf", "-", "- ", "---", "...", "+", ":", ": ", "?", "#", "&a", "*a", "!", "|", ">", "'", "\"", "\\", "%", "@", "`",
    ",", "[", "]", "{", "}", "<<", "=", "2001-01-01", "é", "😀", "\0", "\u{1b}", "\u{7f}", "\u{85}", "\u{a0}",
    "\u{2028}", "\u{feff}", "\u{ffff}",
];

pub fn random_text(rng: &mut Rng, max_pieces: usize) -> String {
    (0..rng.usize(..=max_pieces)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect()
}

pub fn random_value(rng: &mut Rng, depth: usize) -> Value {
    match rng.usize(..if depth == 0 { 5 } else { 10 }) {
        0 => [json!(null), json!(true), json!(rng.i64(..)), json!(-0.25), json!(1e21), json!(1e-7)][rng.usize(..6)]
            .clone(),
        1..5 => random_text(rng, 6).into(),
        5..7 => (0..rng.usize(..4)).map(|_| random_value(rng, depth - 1)).collect(),
        _ => (0..rng.usize(..4))
            .map(|_| (random_text(rng, 3).repeat(if rng.u8(..) == 0 { 600 } else { 1 }), random_value(rng, depth - 1)))
            .collect(),
    }
}

#[test]
fn the_style_is_kubectls() {
    let long = "word ".repeat(40) + "end";
    let value = json!({"b": [{"args": ["--x", "*", "yes"], "run": "a\n\n  b\n"}, [1, 2]], "a": {"c": {}, "d": long}});
    let list = "- args:\n  - --x\n  - '*'\n  - \"yes\"\n  run: |\n    a\n\n      b\n- - 1\n  - 2\n";
    assert_eq!(to_string(&value), format!("a:\n  c: {{}}\n  d: {long}\nb:\n{list}"));
}

#[test]
fn what_is_written_reads_back() {
    let mut rng = Rng::with_seed(2);
    for value in (0..20_000).map(|_| random_value(&mut rng, 3)).filter(|value| !value.is_null()) {
        let text = to_string(&value);
        let found = documents(&text).map(|found| found.into_iter().map(|document| document.value).collect());
        assert_eq!(found, Ok(vec![value]), "{text:?}");
    }
}
