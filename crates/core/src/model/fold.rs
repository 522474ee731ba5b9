//! Gives one name to the same layer of repeated blocks, such as `layers.*.self_attn` for the attention of every block.
//! Failure messages and the overview table use this to show one line in place of dozens.

use itertools::Itertools;

/// A part of a layer's name.
#[derive(Clone, Copy, PartialEq)]
struct Piece<'a> {
    text: &'a str,
    is_block_number: bool,
}

/// Splits `name` into block numbers and the text between them. The digits of a last segment such as `fc1` are not a
/// block number, since `fc1` and `fc2` are different layers.
fn pieces(name: &str) -> Vec<Piece<'_>> {
    let last_segment = name.rfind('.').map_or(0, |dot| dot + 1);
    let ends_in_a_number = name[last_segment..].bytes().all(|byte| byte.is_ascii_digit());
    let (mut numbered, rest) = name.split_at(if ends_in_a_number { name.len() } else { last_segment });
    let mut pieces = Vec::new();
    while let Some(is_block_number) = numbered.chars().next().map(|first| first.is_ascii_digit()) {
        let end = numbered.find(|next: char| next.is_ascii_digit() != is_block_number).unwrap_or(numbered.len());
        pieces.push(Piece { text: &numbered[..end], is_block_number });
        numbered = &numbered[end..];
    }
    pieces.push(Piece { text: rest, is_block_number: false });
    pieces
}

/// Returns `name` with its block numbers blanked out, which is a key that the same layer has in every block.
pub fn skeleton(name: &str) -> String {
    pieces(name).into_iter().map(|piece| if piece.is_block_number { "\0" } else { piece.text }).collect()
}

/// Returns the narrowest pattern that matches all of `names`, which must have the same skeleton.
pub fn pattern_of<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const WILDCARD: Piece = Piece { text: "*", is_block_number: true };
    let common = names.into_iter().map(pieces).reduce(|common, next| {
        common.into_iter().zip(next).map(|(one, other)| if one == other { one } else { WILDCARD }).collect()
    });
    common.into_iter().flatten().map(|piece| piece.text).join("")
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
