use podsmith_api::{LabelSelector, decode};
use serde_json::json;

#[test]
fn a_negated_requirement_holds_exactly_where_the_original_does_not() {
    let selector: LabelSelector = decode(&json!({"matchLabels": {"k": "a"}, "matchExpressions": [
        {"key": "k", "operator": "NotIn", "values": ["a", "b"]},
        {"key": "k", "operator": "Exists"},
        {"key": "k", "operator": "DoesNotExist"},
    ]}))
    .unwrap();
    let expected = [[false, true, false], [true, false, true], [false, true, true], [true, false, false]];
    for (requirement, expected) in selector.requirements().iter().zip(expected) {
        let values = [None, Some("a"), Some("c")];
        assert_eq!(values.map(|value| requirement.holds(value)), expected, "{requirement:?}");
        assert_eq!(values.map(|value| !requirement.negated().holds(value)), expected, "{requirement:?}");
    }
}

#[test]
fn a_typo_is_reported_with_its_field_and_the_closest_name() {
    let typo = json!({"matchExpressions": [{"key": "k", "operator": "Exist"}]});
    let refusal = decode::<LabelSelector>(&typo).unwrap_err().to_string();
    assert!(refusal.starts_with("matchExpressions[0].operator") && refusal.contains("mean \"Exists\""), "{refusal}");
}
