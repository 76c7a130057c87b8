//! Orders a container's variables so that each is defined before its uses.
//!
//! The kubelet expands `$(NAME)` only from variables that come earlier in `env`, and silently leaves any other as text.

use std::collections::{BinaryHeap, HashMap};

use serde_json::Value;

use crate::expansion::{Token, tokens};
use crate::json::{Lookup, text};

/// Orders variables that podsmith puts into a container of its own.
pub fn order_variables(env: &mut [Value]) {
    if let Some(order) = order(env, |_| true) {
        let ordered: Vec<_> = order.into_iter().map(|index| env[index].take()).collect();
        env.iter_mut().zip(ordered).for_each(|(slot, variable)| *slot = variable);
    }
}

/// The indexes of `env` in an order that puts definitions before their uses, or `None` if it has that order. A use that
/// comes before its definition stays there if podsmith added neither, since the container's author may mean it as text.
pub(super) fn order(env: &[Value], is_added: impl Fn(&str) -> bool) -> Option<Vec<usize>> {
    if !env.iter().any(|variable| text(variable.at("value")).contains("$(")) {
        return None;
    }
    let dependencies = dependencies(env, is_added);
    let is_ordered = dependencies.iter().enumerate().all(|(user, needed)| needed.iter().all(|index| *index < user));
    (!is_ordered).then(|| sorted(&dependencies))
}

/// The moves, as `(from, to)` with `to < from`, that give a list this order. Each takes time in proportion to the list.
pub(super) fn moves(order: &[usize]) -> impl Iterator<Item = (usize, usize)> {
    let mut current: Vec<_> = (0..order.len()).collect();
    order.iter().enumerate().filter_map(move |(to, index)| {
        let distance = current[to..].iter().position(|other| other == index).filter(|distance| *distance > 0)?;
        current[to..=to + distance].rotate_right(1);
        Some((to + distance, to))
    })
}

/// For each variable, the indexes of those that have to come before it.
fn dependencies(env: &[Value], is_added: impl Fn(&str) -> bool) -> Vec<Vec<usize>> {
    let name = |index: usize| text(env[index].at("name"));
    let (mut definitions, mut dependencies) = (HashMap::<_, Vec<usize>>::new(), vec![Vec::new(); env.len()]);
    for (index, needed) in dependencies.iter_mut().enumerate() {
        // The last of several definitions wins, so they keep their order.
        let earlier = definitions.entry(name(index)).or_default();
        needed.extend(earlier.last());
        earlier.push(index);
    }
    for (user, variable) in env.iter().enumerate() {
        let is_user_added = is_added(name(user));
        for used in references(text(variable.at("value"))).filter(|used| *used != name(user)) {
            let Some(defined) = definitions.get(used) else { continue };
            let (earlier, later) = defined.split_at(defined.partition_point(|index| *index < user));
            if let Some(definition) = earlier.last() {
                dependencies[user].push(*definition);
                later.iter().take(1).for_each(|redefinition| dependencies[*redefinition].push(user));
            } else if is_user_added || is_added(used) {
                dependencies[user].extend(later.first());
            }
        }
    }
    dependencies
}

/// A topological order that is built from the end, so that a definition moves up to just before its first use and
/// everything else keeps its order. A cycle is broken at its last variable.
fn sorted(dependencies: &[Vec<usize>]) -> Vec<usize> {
    let count = dependencies.len();
    let mut users = vec![0_usize; count];
    dependencies.iter().flatten().for_each(|index| users[*index] += 1);
    let mut unused: BinaryHeap<_> = (0..count).filter(|index| users[*index] == 0).collect();
    let (mut order, mut is_placed, mut from_end) = (Vec::with_capacity(count), vec![false; count], (0..count).rev());
    while let Some(index) = unused.pop().or_else(|| from_end.find(|index| !is_placed[*index])) {
        is_placed[index] = true;
        order.push(index);
        for needed in &dependencies[index] {
            users[*needed] -= 1;
            if users[*needed] == 0 && !is_placed[*needed] {
                unused.push(*needed);
            }
        }
    }
    order.reverse();
    order
}

/// The names in `$(NAME)`.
fn references(value: &str) -> impl Iterator<Item = &str> {
    tokens(value).filter_map(|token| if let Token::Reference(name) = token { Some(name) } else { None })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::patch::{Operations, Patch};
    use crate::path;

    use super::*;

    fn variables(text: &str) -> Vec<Value> {
        let pairs = text.split_whitespace().filter_map(|pair| pair.split_once('='));
        pairs.map(|(name, value)| json!({"name": name, "value": value})).collect()
    }

    #[test]
    fn a_patch_defines_variables_before_their_uses() {
        let rows = [
            ("an override uses a new one", "U=a D=$(U)", "H=b U=$(H)", "H=b U=$(H) D=$(U)"),
            ("the container uses a new one", "A=a B=$(H) C=c", "H=h", "A=a H=h B=$(H) C=c"),
            ("an override uses a later one", "U=a X=x H=h", "U=$(H)", "H=h U=$(H) X=x"),
            ("a chain", "A=a", "A=$(B) B=$(C) C=c", "C=c B=$(C) A=$(B)"),
            ("a moved one brings what it uses", "A=$(H) B=b", "H=$(B)", "B=b H=$(B) A=$(H)"),
            ("the container's own order stays", "A=$(B) B=b", "C=c", "A=$(B) B=b C=c"),
            ("an escaped reference", "A=$$(H)", "H=h", "A=$$(H) H=h"),
            ("a reference after an escape", "A=$$$(H)", "H=h", "H=h A=$$$(H)"),
            ("a reference to itself", "A=a", "P=$(P):x", "A=a P=$(P):x"),
            ("a cycle", "A=$(B)", "B=$(A)", "A=$(B) B=$(A)"),
            ("a variable that is set twice", "X=1 A=$(X) X=2 B=$(H)", "H=$(X)", "X=1 A=$(X) X=2 H=$(X) B=$(H)"),
        ];
        for (name, before, added, after) in rows {
            let mut patch = Patch::default();
            variables(added).into_iter().for_each(|it| patch.put(path!["containers", 0, "env"], "name", it));
            let mut pod = json!({"containers": [{"env": variables(before)}]});
            Operations::default().apply(patch.clone(), &mut pod).unwrap();
            assert_eq!(pod["containers"][0]["env"], Value::from(variables(after)), "{name}");
            assert!(!Operations::default().apply(patch, &mut pod).unwrap(), "{name}: changed again");
        }
    }

    #[test]
    fn a_long_chain_is_ordered_without_recursion() {
        let mut env = variables(&(0..1500).map(|it| format!("V{it}=$(V{}) ", it + 1)).collect::<String>());
        let expected: Vec<_> = env.iter().rev().cloned().collect();
        order_variables(&mut env);
        assert_eq!(env, expected);
    }
}
