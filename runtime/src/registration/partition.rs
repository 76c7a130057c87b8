//! Splits namespaces into sets that do not overlap, each of which one label selector can express.

use podsmith_api::{LabelSelector, Operator, Requirement};

/// Beyond this many, sets are left to overlap. That costs a second call, which changes nothing.
const MAX_SUBSETS: usize = 16;

/// Requirements that all hold.
type Subset = Vec<Requirement>;

/// The namespaces of `scope` that one of `selectors` matches, and then the others.
pub fn split(scope: &LabelSelector, selectors: &[&LabelSelector]) -> [Vec<LabelSelector>; 2] {
    let (mut selected, mut others) = (Vec::new(), vec![scope.requirements()]);
    for requirements in selectors.iter().map(|selector| selector.requirements()) {
        let inside: Vec<_> = others.iter().filter_map(|subset| narrow(subset, &requirements)).collect();
        let outside: Vec<_> = others.iter().flat_map(|subset| without(subset, &requirements)).collect();
        if selected.len() + inside.len() + outside.len() <= MAX_SUBSETS {
            selected.extend(inside);
            others = outside;
        } else {
            selected.extend(narrow(&scope.requirements(), &requirements));
        }
    }
    [selected, others].map(|subsets| subsets.into_iter().map(LabelSelector::from).collect())
}

/// The parts of `subset` that `requirements` do not match: those that fail the first requirement, those that pass it
/// and fail the second, and so on.
fn without(subset: &Subset, requirements: &[Requirement]) -> Vec<Subset> {
    let failing_at =
        |index: usize| narrow(subset, &[&requirements[..index], &[requirements[index].negated()]].concat());
    (0..requirements.len()).filter_map(failing_at).collect()
}

/// Adds requirements to a subset. `None` if they contradict each other.
fn narrow(subset: &Subset, requirements: &[Requirement]) -> Option<Subset> {
    let mut narrowed = subset.clone();
    for requirement in requirements {
        if !narrowed.contains(requirement) {
            narrowed.push(requirement.clone());
        }
    }
    narrowed.iter().all(|requirement| is_possible(&narrowed, &requirement.key)).then_some(narrowed)
}

fn is_possible(subset: &Subset, key: &str) -> bool {
    let on_key = || subset.iter().filter(|requirement| requirement.key == key);
    let listed = on_key().filter(|each| each.operator == Operator::In).flat_map(|each| &each.values);
    // No label can have this value, so it stands for every value that is not listed.
    let mut candidates = listed.map(|value| Some(value.as_str())).chain([None, Some("*")]);
    candidates.any(|value| on_key().all(|requirement| requirement.holds(value)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEYS: [&str; 3] = ["a", "b", "c"];
    const VALUES: [Option<&str>; 4] = [None, Some("x"), Some("y"), Some("z")];

    fn any_selector(random: &mut fastrand::Rng) -> LabelSelector {
        let count = random.usize(..3);
        let requirement = |_| {
            let operator = [Operator::In, Operator::NotIn, Operator::Exists, Operator::DoesNotExist][random.usize(..4)];
            let listed = if matches!(operator, Operator::In | Operator::NotIn) { random.usize(1..3) } else { 0 };
            let values = ["x", "y"][..listed].iter().map(|value| (*value).to_owned()).collect();
            Requirement { key: KEYS[random.usize(..3)].into(), operator, values }
        };
        LabelSelector::from((0..count).map(requirement).collect::<Vec<_>>())
    }

    #[test]
    fn every_namespace_in_scope_is_in_exactly_one_subset_of_the_right_side() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..300 {
            let [scope, first, second, third] = [(); 4].map(|()| any_selector(&mut random.fork()));
            let selectors = [&first, &second, &third];
            let [selected, others] = split(&scope, &selectors);
            for labels in 0..VALUES.len().pow(3) {
                let label = |key: &str| VALUES[labels / 4_usize.pow(KEYS.iter().position(|k| *k == key)? as u32) % 4];
                let count = |subsets: &[LabelSelector]| subsets.iter().filter(|subset| subset.matches(label)).count();
                let is_selected = selectors.iter().any(|selector| selector.matches(label));
                let expected = if scope.matches(label) { (is_selected.into(), (!is_selected).into()) } else { (0, 0) };
                assert_eq!((count(&selected), count(&others)), expected, "{scope:?} {selectors:?}");
            }
        }
    }

    #[test]
    fn many_selectors_give_a_bounded_number_of_subsets() {
        let pair = |n| {
            LabelSelector::from(
                [format!("a{n}"), format!("b{n}")]
                    .iter()
                    .flat_map(|key| LabelSelector::has_label(key).requirements())
                    .collect::<Vec<_>>(),
            )
        };
        let selectors: Vec<_> = (0..40).map(pair).collect();
        let [selected, others] = split(&LabelSelector::default(), &selectors.iter().collect::<Vec<_>>());
        assert!(selected.len() + others.len() <= MAX_SUBSETS + selectors.len());
        assert!(selected.iter().any(|subset| subset.matches(|key| key.ends_with("39").then_some("x"))));
    }
}
