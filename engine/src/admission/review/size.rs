//! Estimates the memory that a body takes once parsed, without parsing it.

use super::BadReview;

// These keep the densest review within the chart's memory limit. An update of a workload with 1,500 environment
// variables has about a quarter as many values, and a tenth as many maps.
const MAX_VALUES: usize = 120_000;
const MAX_MAPS: usize = 60_000;

const VALUE_BYTES: usize = 48;
/// A `BTreeMap` allocates a node for eleven entries as soon as it has one.
const MAP_BYTES: usize = 640;

#[derive(Debug, Default, PartialEq)]
struct Counts {
    values: usize,
    /// Maps that are not empty.
    maps: usize,
}

/// About how much memory one parsed copy of a body takes.
pub fn parsed_bytes(body: &[u8]) -> usize {
    let Counts { values, maps } = count(body);
    body.len() + values * VALUE_BYTES + maps * MAP_BYTES
}

pub(super) fn check(body: &[u8]) -> Result<(), BadReview> {
    // No shorter JSON can reach either limit.
    if body.len() <= MAX_VALUES {
        return Ok(());
    }
    let Counts { values, maps } = count(body);
    for (what, count, limit) in [("values", values, MAX_VALUES), ("maps", maps, MAX_MAPS)] {
        if count > limit {
            return Err(BadReview(format!("the body has too many {what}; the limit is {limit}")));
        }
    }
    Ok(())
}

fn count(json: &[u8]) -> Counts {
    let (mut counts, mut in_string, mut escaped) = (Counts::default(), false, false);
    for (position, byte) in json.iter().enumerate() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = in_string,
            b'"' => in_string = !in_string,
            b'[' | b',' if !in_string => counts.values += 1,
            b'{' if !in_string => {
                counts.values += 1;
                counts.maps += usize::from(json.get(position + 1) != Some(&b'}'));
            }
            _ => {}
        }
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_and_empty_maps_are_not_counted_as_maps() {
        assert_eq!(count(br#"{"a\"{,": [{}, {"b": "[{"}]}"#), Counts { values: 5, maps: 2 });
    }

    #[test]
    fn maps_inside_maps_reach_their_limit_before_that_on_values() {
        let nested = r#"{"a":"#.repeat(100) + "1" + &"}".repeat(100);
        let list_of = |count| format!("[{}]", vec![nested.as_str(); count].join(","));
        assert!(check(list_of(600).as_bytes()).is_ok());
        assert_eq!(check(list_of(601).as_bytes()).unwrap_err().0, "the body has too many maps; the limit is 60000");
        assert_eq!(parsed_bytes(list_of(600).as_bytes()) >> 20, 39);
    }
}
