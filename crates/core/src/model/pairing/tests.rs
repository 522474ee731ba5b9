//! Checks which layers are paired after insertions, wrappers, renames and moves, on models that are written as one line
//! of text.

use itertools::Itertools;
use proptest::prelude::*;

use super::Pairing;
use crate::model::{Call, Inspection, LayerTree, Operator, Parameter};
use crate::testing::tensor;

/// Builds a model from words of the form `NAME:CLASS:SIZE:WEIGHTS`, where the later parts may be left out.
fn model(layers: &str) -> Inspection {
    let mut inspection = Inspection::default();
    let mut tree = LayerTree::default();
    for layer in layers.split_whitespace() {
        let mut parts = layer.split(':');
        let name = parts.next().unwrap();
        let class = parts.next().unwrap_or_default();
        let layer = tree.insert(name);
        inspection.structure.declared.insert(name.to_owned(), class.to_owned());
        if let Some(size) = parts.next() {
            inspection.calls.push(Call { operator: inspection.operators.len(), layer, ..Call::default() });
            let inputs = vec![tensor(&[size.parse().unwrap()])];
            inspection.operators.push(Operator { kind: class.to_lowercase(), inputs, ..Operator::default() });
        }
        let weights = parts.next().map(|weights| Parameter {
            owner: name.into(),
            fingerprint: weights.parse().ok(),
            ..Parameter::default()
        });
        inspection.structure.parameters.extend(weights);
    }
    inspection.layers = tree.names().iter().map(|name| (name.clone(), 1)).collect();
    inspection
}

/// Describes the pairing as `+new`, `-gone` and `old>renamed`, and leaves out the layers that kept their names.
fn changes(old: &str, new: &str) -> String {
    let old = model(old);
    let new = model(new);
    let pairing = Pairing::of(&new, &old);
    let own = new.layers.keys().filter_map(|name| match pairing.partner(name) {
        Some(partner) => (partner != name).then(|| format!("{partner}>{name}")),
        None => Some(format!("+{name}")),
    });
    own.chain(old.layers.keys().filter(|name| pairing.successor(name).is_none()).map(|name| format!("-{name}")))
        .join(" ")
}

#[test]
fn an_insertion_shifts_numbers_and_changes_nothing_else() {
    let old = "0:Linear:1 1:ReLU:2 2:Linear:2 3:ReLU:2";
    assert_eq!(changes(old, "0:Dropout:1 1:Linear:1 2:ReLU:2 3:Linear:2 4:ReLU:2"), "+0 0>1 1>2 2>3 3>4");
    assert_eq!(changes(old, "0:Dropout:1 1:Linear:1 2:ReLU:2 3:Linear:9 4:ReLU:2"), "+0 0>1 1>2 2>3 3>4");
    assert_eq!(changes(old, "0:Linear:1 1:Linear:2 2:ReLU:2"), "2>1 3>2 -1");
}

#[test]
fn a_wrapper_takes_over_the_root_and_adapters_are_new() {
    let old = ":Net:7 q:Linear:4:1 out:Linear:4:2";
    let new = ":Peft m:Net:7 m.q:Lora m.q.up:Linear:4:3 m.q.base_layer:Linear:4:1 m.out:Linear:4:2";
    assert_eq!(changes(old, new), "+ >m +m.q +m.q.up q>m.q.base_layer out>m.out");
    let pairing = Pairing::of(&model(new), &model(old));
    assert_eq!([pairing.counterpart("m.q"), pairing.counterpart("m.q.up")], [Some("q"), None]);
}

#[test]
fn a_wrapper_is_told_by_its_work_where_there_are_no_classes() {
    let plain = "stem::1 fc::4";
    let wrapped = "stem::1 fc::9 fc.inner::4";
    assert_eq!([changes(plain, wrapped), changes(wrapped, plain)], ["+fc fc>fc.inner", "fc.inner>fc -fc"]);
    assert_eq!(changes(plain, "stem::1 fc::4 fc.adapter::4"), "+fc.adapter");
}

#[test]
fn a_layer_that_changed_in_place_keeps_its_partner() {
    for (old, new) in [
        ("0:Conv:3 1:Conv:3", "0:Conv:5 1:Conv:3"),
        ("a:Conv:3 b:Conv:5", "a:Conv:5 b:Conv:3"),
        ("b.fc:Linear:1 b.act:ReLU:1", "b.fc:Linear:1 b.act:GELU:1"),
        ("q:Linear:1 k:Linear:1 v:Linear:1", "v:Linear:1 k:Linear:1 q:Linear:1"),
        ("bn:Norm:4 s.0.bn:Norm:2 s.1.bn:Norm:1", "bn:Norm:8 s.0.bn:Norm:4 s.1.bn:Norm:2"),
        ("0:Conv:3 1:Conv:5 2:Conv:7", "0:Conv:5 1:Conv:7 2:Conv:9"),
        // A seed deals the same weights out in another order.
        ("tokens:Linear:256:1 pooled:Linear:1:2", "tokens:Linear:256:2 pooled:Linear:1:1"),
        (
            "enc.0:Linear:8 enc.1:ReLU:8 dec.0:Linear:9 dec.1:ReLU:9",
            "enc.0:Linear:9 enc.1:ReLU:9 dec.0:Linear:8 dec.1:ReLU:8",
        ),
        ("load parse score", "parse load score"),
    ] {
        assert_eq!(changes(old, new), "", "{new}");
    }
    assert_eq!(changes("act:ReLU:1", "act:Gate act.fc:Linear:1"), "+act.fc");
}

#[test]
fn a_layer_that_grew_does_not_lose_its_partner_to_a_new_twin() {
    let grown = "first:Work:1 middle:Work:100 last.0:Work:1 last.1:Work:1";
    assert_eq!(changes("first:Work:1 middle:Work:1 last:Work:1", grown), "+last last>last.0 +last.1");
    let with_equal_weights = "first:Work:1:7 middle:Work:100:7 last.0:Work:1:7 last.1:Work:1:7";
    assert_eq!(changes("first:Work:1:7 middle:Work:1:7 last.0:Work:1:7", with_equal_weights), "+last.1");
}

#[test]
fn neither_seeded_weights_nor_twins_take_a_layer_from_a_name_that_is_kept() {
    assert_eq!(
        changes("enc.0:L:1:1 dec.0:L:1:2 dec.1:L:1:3", "enc.0:L:1:1 enc.1:L:1:2 dec.0:L:1:3"),
        "+enc.1 dec.1>dec.0 -dec.0"
    );
    assert_eq!(changes("0:L:256:1 1:L:2:2", "0:L:1:1 1:L:256:2 2:L:2:3"), "+0 0>1 1>2");
}

#[test]
fn renames_and_moves_are_followed() {
    assert_eq!(changes("stem.c:Conv:3 fc:Linear:1", "body.k:Conv:5 head:Linear:1"), "stem>body stem.c>body.k fc>head");
    assert_eq!(changes("0:Conv:3 1:ReLU:1 2:Conv:5", "0:Conv:5 1:ReLU:1 2:Conv:3"), "2>0 0>2");
    assert_eq!(
        changes(
            "a.x:Conv:1 a.y:Conv:2 a.n:Norm:1 b.z:Conv:3 b.w:Conv:4",
            "a.x:Conv:1 a.y:Conv:2 b.z:Conv:3 b.w:Conv:4 b.n:Norm:1"
        ),
        "a.n>b.n"
    );
    assert_eq!(changes("tokenize encode pool", "tokenize embed pool"), "encode>embed");
    assert_eq!(changes("tokenize encode", "tokenize clean embed"), "+clean +embed -encode");
}

#[test]
fn weights_tell_equal_blocks_apart() {
    let block = |index: usize, weights: usize| format!("b.{index}.fc:Linear:1:{weights} b.{index}.act:ReLU:1 ");
    let changed = changes(&(block(0, 1) + &block(1, 2)), &(block(0, 9) + &block(1, 1) + &block(2, 2)));
    assert_eq!(
        changed,
        "+b.0 +b.0.fc +b.0.act b.0>b.1 b.0.fc>b.1.fc b.0.act>b.1.act b.1>b.2 b.1.fc>b.2.fc b.1.act>b.2.act"
    );
}

#[test]
fn thousands_of_layers_are_followed_through_insertions() {
    let numbered = |layers: &[String]| layers.iter().enumerate().map(|(index, it)| format!("{index}:{it}")).join(" ");
    let mut layers = (0..3000).map(|index| format!("Linear:{}", index % 7)).collect_vec();
    let old = numbered(&layers);
    [2990, 1500, 0].into_iter().for_each(|index| layers.insert(index, "Dropout:1".to_owned()));
    let changed = changes(&old, &numbered(&layers));
    assert_eq!(changed.split(' ').filter(|it| !it.contains('>')).join(" "), "+0 +1501 +2992");
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn pairs_are_one_to_one_and_a_model_is_its_own_partner(
        sides in prop::array::uniform2(prop::collection::vec("[ab01](\\.[ab01]){0,2}(:[AB](:[12](:[12])?)?)?", 0..12))
    ) {
        let [old, new] = sides.map(|layers| layers.join(" "));
        prop_assert_eq!(changes(&new, &new), "");
        let old = model(&old);
        let new = model(&new);
        let pairing = Pairing::of(&new, &old);
        for name in new.layers.keys() {
            let partner = pairing.partner(name);
            prop_assert!(partner.is_none_or(|it| old.layers.contains_key(it) && pairing.successor(it) == Some(name)));
        }
    }
}
