//! One name for the same layer of repeated blocks.

use itertools::Itertools;

/// `name` in pieces, each with whether it is the number of a block. Those of `fc1` and `fc2` are not.
fn pieces(name: &str) -> Vec<(&str, bool)> {
    let last = name.rfind('.').map_or(0, |dot| dot + 1);
    let ends_in_a_number = name[last..].bytes().all(|byte| byte.is_ascii_digit());
    let (mut numbered, rest) = name.split_at(if ends_in_a_number { name.len() } else { last });
    let mut pieces = Vec::new();
    while let Some(is_number) = numbered.chars().next().map(|first| first.is_ascii_digit()) {
        let end = numbered.find(|it: char| it.is_ascii_digit() != is_number).unwrap_or(numbered.len());
        pieces.push((&numbered[..end], is_number));
        numbered = &numbered[end..];
    }
    pieces.push((rest, false));
    pieces
}

/// What the names of one layer in every block have in common.
pub fn skeleton(name: &str) -> String {
    pieces(name).into_iter().map(|(text, is_number)| if is_number { "\0" } else { text }).collect()
}

/// The narrowest pattern for names that have one skeleton.
pub fn pattern_of<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let common = names.into_iter().map(pieces).reduce(|common, next| {
        common.into_iter().zip(next).map(|(one, other)| if one == other { one } else { ("*", true) }).collect()
    });
    common.into_iter().flatten().map(|(text, _)| text).join("")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_numbers_of_blocks_fold_and_only_where_they_differ() {
        for (names, pattern) in [
            (["layers.0.self_attn", "layers.11.self_attn"], "layers.*.self_attn"),
            (["layer1.0.conv2", "layer3.0.conv2"], "layer*.0.conv2"),
            (["block_1.mlp.0", "block_2.mlp.3"], "block_*.mlp.*"),
            (["0", "4"], "*"),
            (["é1.x", "é1.x"], "é1.x"),
        ] {
            assert_eq!(skeleton(names[0]), skeleton(names[1]));
            assert_eq!(pattern_of(names), pattern);
        }
        assert_ne!(skeleton("layers.0.fc1"), skeleton("layers.0.fc2"));
    }
}
