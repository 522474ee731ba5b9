use super::*;
use crate::model::{Arithmetic, Call, LayerTree, Layout, Operand, Operator, SourceLine};
use crate::profile::Settings;
use crate::protocol::Details;
use crate::testing::tensor;

const MILLISECOND: f64 = 1e6;

/// A chain of calls, each of which reads the one before.
#[derive(Default)]
struct Chain {
    inspection: Inspection,
    details: Details,
    times: Vec<Nanos>,
}

impl Chain {
    /// From words of `LAYER:KIND:INPUT:MILLISECONDS`. An input is a size, and `t` after it is transposed.
    fn new(calls: &str) -> Self {
        let (mut chain, mut tree) = (Self::default(), LayerTree::default());
        let calls = calls.split_whitespace().map(|call| call.split(':').collect_tuple().unwrap()).collect_vec();
        let operand = |text: &str| match text.strip_suffix('t') {
            Some(size) => Operand::Tensor {
                shape: vec![size.parse().unwrap()],
                dtype: "float32".into(),
                layout: Layout::Transposed,
            },
            None => tensor(&[text.parse().unwrap()]),
        };
        for (index, (layer, kind, input, millis)) in calls.iter().copied().enumerate() {
            let inputs = vec![operand(input)];
            let macs = if kind == "linear" { 1000 * inputs[0].shape().unwrap()[0] as u64 } else { 0 };
            let outputs = calls.get(index + 1).map(|(_, _, next, _)| operand(next)).into_iter().collect();
            let (name, kind, arithmetic) = (format!("aten::{kind}"), kind.to_owned(), Arithmetic::Macs(macs));
            chain.inspection.operators.push(Operator {
                name,
                kind,
                inputs,
                outputs,
                arithmetic,
                ..Operator::default()
            });
            chain.inspection.calls.push(Call {
                operator: index,
                layer: tree.insert(layer),
                producers: Vec::from_iter(index.checked_sub(1)),
                source: Some(SourceLine::new("net.py", index as u32 + 1)),
                depth: 0,
            });
            chain.details.uses.push((layer.to_owned(), Some(index)));
            chain.times.push(Nanos(millis.parse::<f64>().unwrap() * MILLISECOND));
        }
        chain.inspection.layers = tree.names().iter().map(|name| (name.clone(), 1)).collect();
        (chain.details.operators, chain.details.use_times) =
            (chain.inspection.operators.clone(), vec![chain.times.clone().into()]);
        chain
    }

    fn time_of(&self, layer: Option<&str>) -> Nanos {
        self.details
            .uses
            .iter()
            .zip(&self.times)
            .filter(|((name, _), _)| Some(&**name) == layer)
            .map(|(_, time)| *time)
            .sum()
    }

    fn side(&self) -> Side<'_> {
        let times = self.inspection.layers.keys().map(|name| (name.as_str(), self.time_of(Some(name)))).collect();
        let counts = Counts::new(&self.inspection, &Settings::default());
        Side::new(&self.inspection, &counts, &self.details, times)
    }
}

fn with_changes<T>(old: &str, new: &str, read: impl FnOnce(Changes) -> T) -> T {
    let (old, new) = (Chain::new(old), Chain::new(new));
    let pairing = Pairing::of(&new.inspection, &old.inspection);
    let added = |then: Option<&str>, now: Option<&str>| Some((new.time_of(now) - old.time_of(then), true));
    read(Changes::between([old.side(), new.side()], &pairing, added, &["threads: 2 → 1".to_owned()]))
}

fn lines(changes: &Changes) -> Vec<String> {
    let line = |it: &culprits::Culprit| {
        let line = it.source().map(|source| format!(" @{}", source.line)).unwrap_or_default();
        format!("{:+.1} {}: {}{line}", it.added / MILLISECOND, it.label(), it.cause())
    };
    changes.culprits(&Subject::Total, Figure::Time).iter().map(line).collect()
}

fn culprits(old: &str, new: &str) -> Vec<String> {
    with_changes(old, new, |changes| lines(&changes))
}

#[test]
fn equal_culprits_of_repeated_blocks_are_one_line() {
    let blocks = |act: &str| {
        (0..3).map(|it| format!("b.{it}.fc:linear:4:5 ") + &act.replace('#', &format!("b.{it}.act"))).join(" ")
    };
    let spelled_out = "#:view:4:0 #:pow:4:1.5 #:tanh:4:1.2 #:mul:4:0.3";
    assert_eq!(
        culprits(&blocks("#:gelu:4:1"), &blocks(spelled_out)),
        ["+6.0 b.*.act (3 layers): gelu became pow, tanh and 2 more @3"]
    );
}

#[test]
fn each_kind_of_edit_has_its_words() {
    for (new, expected) in [
        ("a:linear:64:9", "+7.0 a: its input went from 4 to 64 (4 k → 64 k MACs) @1"),
        ("a:linear:4:2 a:linear:4:2 a:linear:4:2", "+4.0 a: linear is called 3 times, not 1 (4 k → 12 k MACs) @2"),
        ("a:linear:4:2 a:sort:4:3", "+3.0 a: new sort @2"),
        ("a:linear:4:2 b.x:sort:4:3 b.y:linear:4:1", "+4.0 b: new layer, with 4 k MACs @2"),
        // The view is new, and far too quick to be the reason.
        ("a:view:4:0.01 a:linear:4:3.99", "+2.0 a: the same work runs slower, with threads: 2 → 1 @2"),
    ] {
        assert_eq!(culprits("a:linear:4:2", new), [expected]);
    }
    assert!(culprits("a:linear:4:2", "a:linear:4:2.1").is_empty());
}

#[test]
fn an_argument_that_brought_another_kernel_is_named_in_its_place() {
    let with_kernel = |kernel: &str, dim: i64, millis: u32| {
        let mut chain = Chain::new(&format!("a:softmax:4:{millis}"));
        let operator = &mut chain.inspection.operators[0];
        (operator.name, operator.input_names) = (kernel.to_owned(), vec!["self".into(), "dim".into()]);
        operator.inputs.push(Operand::Int(dim));
        chain.details.operators = chain.inspection.operators.clone();
        chain
    };
    for (dim, cause) in [(0, "the dim of softmax went from 1 to 0"), (1, "fused_0 became fused_1")] {
        let (old, new) = (with_kernel("fused_0", 1, 1), with_kernel("fused_1", dim, 3));
        let pairing = Pairing::of(&new.inspection, &old.inspection);
        let added = |then: Option<&str>, now: Option<&str>| Some((new.time_of(now) - old.time_of(then), true));
        let changes = Changes::between([old.side(), new.side()], &pairing, added, &[]);
        assert_eq!(lines(&changes), [format!("+2.0 a: {cause} @1")]);
    }
}

#[test]
fn a_wrapper_is_neither_new_nor_a_rename_and_its_slowest_operator_is_named() {
    let plain = "a:relu:2:1 b:linear:4:2";
    let wrapped = "a:relu:2:1 b:abs:4:0.2 b:add:4:0.2 b:median:4:5 b:div:4:0.2 b.inner:linear:4:2";
    with_changes(plain, wrapped, |changes| {
        assert_eq!(lines(&changes), ["+5.6 b: a wrapper adds median, abs and 2 more @4"]);
        assert_eq!(changes.renames.wrapped, [("b", "b.inner")]);
        assert!(changes.added_layers.is_empty() && changes.renames.renamed.is_empty());
    });
    with_changes(wrapped, plain, |changes| {
        assert_eq!(lines(&changes), ["-5.6 b: a wrapper is gone, with its median, abs and 2 more"]);
        assert_eq!(changes.renames.unwrapped, [("b.inner", "b")]);
        assert!(changes.removed_layers.is_empty() && changes.renames.renamed.is_empty());
    });
}

#[test]
fn one_change_has_one_identity_in_every_layer_that_it_slows_and_two_changes_have_two() {
    let causes = |old: &str, new: &str, layers: &[&str]| {
        with_changes(old, new, |changes| {
            let first = |layer: &&str| changes.culprits(&Subject::Layer((*layer).to_owned()), Figure::Time).remove(0);
            layers.iter().map(|layer| changes.identity_of(&first(layer))).unique().count()
        })
    };
    let (old, wider) = ("b.0.fc:linear:4:1 b.1.fc:linear:5:1", "b.0.fc:linear:8:2 b.1.fc:linear:10:2");
    assert_eq!(causes(old, wider, &["b.0", "b.0.fc", "b.1.fc"]), 1);
    assert_eq!(causes("p:mul:4:1 c:sum:4:1", "p:mul:4:1 p:repeat:4:2 c:sum:8:9", &["p", "c"]), 1);
    // The two sides have other settings, which slow every layer.
    assert_eq!(causes("p:mul:4:1 c:sum:4:1", "p:mul:4:2 c:sum:4:2", &["p", "c"]), 1);
    assert_eq!(causes("p:mul:4:1 c:sum:4:1", "p:mul:4:1 p:sort:4:2 c:sum:4:1 c:sort:4:2", &["p", "c"]), 2);
}

#[test]
fn a_change_is_traced_through_the_layers_that_pass_it_on() {
    let old = "p:mul:4:1 mid:relu:4:1 c:sum:4:1";
    assert_eq!(
        culprits(old, "p:mul:4:1 p:t:4:0 mid:relu:4t:1 c:sum:4t:9"),
        ["+8.0 c: its input went from contiguous to transposed, because of t in p @2"]
    );
    // What began it comes first if it costs anything itself, although another adds more.
    let copied = culprits(old, "p:mul:4:1 p:repeat:4:2 mid:relu:8:1 c:sum:8:9");
    assert_eq!(copied, ["+2.0 p: new repeat @2", "+8.0 c: its input went from 4 to 8, because of repeat in p @2"]);
}

#[test]
fn a_layer_adds_what_was_measured_and_one_that_is_gone_saves_it() {
    let added = with_changes("a:linear:4:2 gone:sort:4:1 z:sum:4:9", "a:linear:8:5 z:sum:4:9", |changes| {
        let culprits = changes.culprits(&Subject::Total, Figure::Time);
        culprits.iter().map(|it| (it.name(), it.added / MILLISECOND)).collect_vec()
    });
    assert_eq!(added, [("a".to_owned(), 3.0), ("gone".to_owned(), -1.0)]);
}

#[test]
fn a_budget_on_a_part_ranks_only_what_that_part_gained_or_lost() {
    let within = |subject: Subject, old: &str, new: &str| {
        with_changes(old, new, |changes| {
            changes.culprits(&subject, Figure::Time).iter().map(|it| (it.name(), it.added / MILLISECOND)).collect_vec()
        })
    };
    let kind = within(
        Subject::Op("linear".into()),
        "a:linear:4:2 b:linear:8:1",
        "a:linear:4:2.5 a:sort:4:9 b:linear:8:1 b:linear:8:1",
    );
    assert_eq!(kind, [("b".to_owned(), 1.0)]);
    let renamed = within(Subject::Layer("new".into()), "old.fc:linear:4:2 old.extra:sort:4:3", "new.fc:linear:4:2");
    assert_eq!(renamed, [("old.extra".to_owned(), -3.0)]);
}

#[test]
fn a_culprit_has_its_operators_before_and_after() {
    let culprit = with_changes("a:linear:4:2 a:relu:4:1", "a:linear:4:2 a:gelu:4:4", |changes| {
        changes.culprits(&Subject::Total, Figure::Time)[0].for_the_report()
    });
    let millis = |work: &Option<crate::report::Work>| work.as_ref().map(|it| it.time_ns.unwrap() / MILLISECOND);
    assert_eq!([millis(&culprit.before), millis(&culprit.after)], [Some(3.0), Some(6.0)]);
    let ops = culprit.ops.iter().map(|op| (&*op.kind, millis(&op.before), millis(&op.after))).collect_vec();
    assert_eq!(ops, [("gelu", None, Some(4.0)), ("linear", Some(2.0), Some(2.0)), ("relu", Some(1.0), None)]);
}
