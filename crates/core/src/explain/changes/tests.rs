//! Tests the culprits and causes that are found between two small models, each of which is written as a line of text.

use itertools::Itertools;

use super::added_time::AddedTime;
use super::culprit::Culprit;
use super::diff::Changes;
use super::layer_change::RankBy;
use super::renames::Rename;
use super::work::ModelWork;
use crate::count::Counts;
use crate::model::{
    Arithmetic, Call, Inspection, LayerTree, Layout, Operand, Operator, Pairing, Sides, SourceLine, Subject,
};
use crate::profile::Settings;
use crate::protocol::Details;
use crate::quantity::Nanos;
use crate::testing::tensor;

const MILLISECOND: f64 = 1e6;

/// A model that is a chain of calls, each of which reads the output of the one before.
#[derive(Default)]
struct Chain {
    inspection: Inspection,
    details: Details,
    times: Vec<Nanos>,
}

impl Chain {
    /// Reads one call from each word, which has the form `LAYER:KIND:INPUT:MILLISECONDS`. An input is given by its
    /// size, with a `t` after it if it is transposed. The nth call is on line n of `net.py`.
    fn new(calls: &str) -> Self {
        let mut chain = Self::default();
        let mut tree = LayerTree::default();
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
            chain.inspection.operators.push(Operator {
                name: format!("aten::{kind}"),
                kind: kind.to_owned(),
                inputs,
                outputs,
                arithmetic: Arithmetic::Macs(macs),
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
        chain.details.operators = chain.inspection.operators.clone();
        chain.details.use_times = vec![chain.times.clone().into()];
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

    fn work(&self) -> ModelWork<'_> {
        let times = self.inspection.layers.keys().map(|name| (name.as_str(), self.time_of(Some(name)))).collect();
        let counts = Counts::new(&self.inspection, &Settings::default());
        ModelWork::new(&self.inspection, &counts, &self.details, times)
    }
}

/// Compares two chains whose timings have no noise, and hands the result to `read`.
fn compare<T>(chains: Sides<&Chain>, settings: &[String], read: impl FnOnce(Changes) -> T) -> T {
    let Sides { candidate, baseline } = chains;
    let pairing = Pairing::of(&candidate.inspection, &baseline.inspection);
    let added_time = |names: Sides<Option<&str>>| {
        let time = candidate.time_of(names.candidate) - baseline.time_of(names.baseline);
        Some(AddedTime { time, stands_out: true })
    };
    read(Changes::between(chains.map(Chain::work), &pairing, &added_time, settings))
}

/// Compares two chains that are given as text, and that also differ in a setting.
fn with_changes<T>(baseline: &str, candidate: &str, read: impl FnOnce(Changes) -> T) -> T {
    let chains = Sides { candidate: &Chain::new(candidate), baseline: &Chain::new(baseline) };
    compare(chains, &["threads: 2 → 1".to_owned()], read)
}

/// Writes each culprit with the milliseconds that it added, its cause and, after an `@`, its line of code.
fn lines(changes: &Changes) -> Vec<String> {
    let line = |culprit: &Culprit| {
        let line = culprit.source().map(|source| format!(" @{}", source.line)).unwrap_or_default();
        format!("{:+.1} {}: {}{line}", culprit.added / MILLISECOND, culprit.label(), culprit.cause())
    };
    changes.culprits(&Subject::Total, RankBy::Time).iter().map(line).collect()
}

fn culprits(baseline: &str, candidate: &str) -> Vec<String> {
    with_changes(baseline, candidate, |changes| lines(&changes))
}

#[test]
fn equal_culprits_of_repeated_blocks_are_one_line() {
    let blocks = |act: &str| {
        (0..3).map(|block| format!("b.{block}.fc:linear:4:5 ") + &act.replace('#', &format!("b.{block}.act"))).join(" ")
    };
    let spelled_out = "#:view:4:0 #:pow:4:1.5 #:tanh:4:1.2 #:mul:4:0.3";
    assert_eq!(
        culprits(&blocks("#:gelu:4:1"), &blocks(spelled_out)),
        ["+6.0 b.*.act (3 layers): gelu became pow, tanh and 2 more @3"]
    );
}

#[test]
fn each_kind_of_edit_has_its_words() {
    for (candidate, expected) in [
        ("a:linear:64:9", "+7.0 a: its input went from 4 to 64 (4 k → 64 k MACs) @1"),
        ("a:linear:4:2 a:linear:4:2 a:linear:4:2", "+4.0 a: linear is called 3 times, not 1 (4 k → 12 k MACs) @2"),
        ("a:linear:4:2 a:sort:4:3", "+3.0 a: new sort @2"),
        ("a:linear:4:2 b.x:sort:4:3 b.y:linear:4:1", "+4.0 b: new layer, with 4 k MACs @2"),
        // The view is new, and far too quick to be the reason.
        ("a:view:4:0.01 a:linear:4:3.99", "+2.0 a: the same work runs slower, with threads: 2 → 1 @2"),
    ] {
        assert_eq!(culprits("a:linear:4:2", candidate), [expected]);
    }
    assert!(culprits("a:linear:4:2", "a:linear:4:2.1").is_empty());
}

#[test]
fn an_argument_is_blamed_when_it_changes_the_kernel() {
    let with_kernel = |kernel: &str, dim: i64, millis: u32| {
        let mut chain = Chain::new(&format!("a:softmax:4:{millis}"));
        let operator = &mut chain.inspection.operators[0];
        operator.name = kernel.to_owned();
        operator.input_names = vec!["self".into(), "dim".into()];
        operator.inputs.push(Operand::Int(dim));
        chain.details.operators = chain.inspection.operators.clone();
        chain
    };
    for (dim, cause) in [(0, "the dim of softmax went from 1 to 0"), (1, "fused_0 became fused_1")] {
        let chains = Sides { candidate: &with_kernel("fused_1", dim, 3), baseline: &with_kernel("fused_0", 1, 1) };
        assert_eq!(compare(chains, &[], |changes| lines(&changes)), [format!("+2.0 a: {cause} @1")]);
    }
}

#[test]
fn a_wrapper_is_neither_new_nor_a_rename_and_its_slowest_operator_is_named() {
    let plain = "a:relu:2:1 b:linear:4:2";
    let wrapped = "a:relu:2:1 b:abs:4:0.2 b:add:4:0.2 b:median:4:5 b:div:4:0.2 b.inner:linear:4:2";
    with_changes(plain, wrapped, |changes| {
        assert_eq!(lines(&changes), ["+5.6 b: a wrapper adds median, abs and 2 more @4"]);
        assert_eq!(changes.renames.wrapped, [Rename { from: "b", to: "b.inner" }]);
        assert!(changes.added_layers.is_empty() && changes.renames.renamed.is_empty());
    });
    with_changes(wrapped, plain, |changes| {
        assert_eq!(lines(&changes), ["-5.6 b: a wrapper is gone, with its median, abs and 2 more"]);
        assert_eq!(changes.renames.unwrapped, [Rename { from: "b.inner", to: "b" }]);
        assert!(changes.removed_layers.is_empty() && changes.renames.renamed.is_empty());
    });
}

#[test]
fn layers_share_a_cause_only_if_one_change_slowed_them() {
    let causes = |baseline: &str, candidate: &str, layers: &[&str]| {
        with_changes(baseline, candidate, |changes| {
            let first = |layer: &&str| changes.culprits(&Subject::Layer((*layer).to_owned()), RankBy::Time).remove(0);
            layers.iter().map(|layer| changes.identity_of(&first(layer))).unique().count()
        })
    };
    let narrow = "b.0.fc:linear:4:1 b.1.fc:linear:5:1";
    let wider = "b.0.fc:linear:8:2 b.1.fc:linear:10:2";
    assert_eq!(causes(narrow, wider, &["b.0", "b.0.fc", "b.1.fc"]), 1);
    assert_eq!(causes("p:mul:4:1 c:sum:4:1", "p:mul:4:1 p:repeat:4:2 c:sum:8:9", &["p", "c"]), 1);
    // The two sides have other settings, which slow every layer.
    assert_eq!(causes("p:mul:4:1 c:sum:4:1", "p:mul:4:2 c:sum:4:2", &["p", "c"]), 1);
    assert_eq!(causes("p:mul:4:1 c:sum:4:1", "p:mul:4:1 p:sort:4:2 c:sum:4:1 c:sort:4:2", &["p", "c"]), 2);
}

#[test]
fn a_change_is_traced_through_the_layers_that_pass_it_on() {
    let baseline = "p:mul:4:1 mid:relu:4:1 c:sum:4:1";
    assert_eq!(
        culprits(baseline, "p:mul:4:1 p:t:4:0 mid:relu:4t:1 c:sum:4t:9"),
        ["+8.0 c: its input went from contiguous to transposed, because of t in p @2"]
    );
    // The layer where the change began comes first if it costs anything itself, although another adds more.
    let copied = culprits(baseline, "p:mul:4:1 p:repeat:4:2 mid:relu:8:1 c:sum:8:9");
    assert_eq!(copied, ["+2.0 p: new repeat @2", "+8.0 c: its input went from 4 to 8, because of repeat in p @2"]);
}

#[test]
fn a_layer_adds_what_was_measured_and_one_that_is_gone_saves_it() {
    let added = with_changes("a:linear:4:2 gone:sort:4:1 z:sum:4:9", "a:linear:8:5 z:sum:4:9", |changes| {
        let culprits = changes.culprits(&Subject::Total, RankBy::Time);
        culprits.iter().map(|culprit| (culprit.name(), culprit.added / MILLISECOND)).collect_vec()
    });
    assert_eq!(added, [("a".to_owned(), 3.0), ("gone".to_owned(), -1.0)]);
}

#[test]
fn a_budget_on_a_part_ranks_only_what_that_part_gained_or_lost() {
    let within = |subject: Subject, baseline: &str, candidate: &str| {
        with_changes(baseline, candidate, |changes| {
            changes
                .culprits(&subject, RankBy::Time)
                .iter()
                .map(|culprit| (culprit.name(), culprit.added / MILLISECOND))
                .collect_vec()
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
        changes.culprits(&Subject::Total, RankBy::Time)[0].to_report()
    });
    let millis = |work: &Option<crate::report::Work>| work.as_ref().map(|it| it.time_ns.unwrap() / MILLISECOND);
    assert_eq!([millis(&culprit.before), millis(&culprit.after)], [Some(3.0), Some(6.0)]);
    let ops = culprit.ops.iter().map(|op| (&*op.kind, millis(&op.before), millis(&op.after))).collect_vec();
    assert_eq!(ops, [("gelu", None, Some(4.0)), ("linear", Some(2.0), Some(2.0)), ("relu", Some(1.0), None)]);
}
