use podsmith_api::names::{derived, digest, fitted, is_dns_label};

#[test]
fn long_names_that_differ_at_the_end_stay_valid_and_distinct() {
    for length in [62, 63, 64, 253] {
        let [x, y] = ["x", "y"].map(|last| fitted(&("a".repeat(length - 1) + last)));
        assert!(is_dns_label(&x) && is_dns_label(&y) && x != y, "{x} {y}");
    }
}

#[test]
fn a_truncated_name_never_ends_on_a_dot_or_a_dash() {
    for (cut, separator) in (45..60).flat_map(|cut| [(cut, '.'), (cut, '-')]) {
        let name = format!("{}{separator}{}", "a".repeat(cut), "b".repeat(100));
        assert!(is_dns_label(&derived(&name, &[&name])), "{name}");
    }
    assert!(is_dns_label(&derived("ü.-", &["x"])));
}

#[test]
fn a_valid_name_is_kept() {
    assert_eq!(fitted("web-0"), "web-0");
}

#[test]
fn a_digest_depends_on_where_its_parts_are_split() {
    assert_ne!(digest(&["ab", "c"]), digest(&["a", "bc"]));
}

/// Stored objects carry digests.
#[test]
fn a_digest_is_the_same_in_every_release() {
    assert_eq!(derived("web", &["shop", "web"]), "web-mn5pxk2c51");
}
