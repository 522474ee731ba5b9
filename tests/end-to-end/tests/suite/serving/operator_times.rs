//! Under a `mix`, the report shows each operator with the shapes of the most expensive input, so its time must come
//! from that input too.

use crate::support::*;

#[test]
fn operators_have_the_time_of_the_largest_input_however_rare_it_is() {
    let mix = |small: usize, rest: &str| {
        let rows = [vec![1; small], vec![8192]].concat();
        format!("input_shape = ['rows', 128]\nmix.rows = {rows:?}\n{rest}")
    };
    // The eight runs that time the layers under load are unlikely to meet one input in 250.
    let tables = profile("common", "stack.scripted.pt", &mix(3, "samples = 16"))
        + &profile("rare", "stack.scripted.pt", &mix(249, "samples = 16\nload.concurrency = 1"));
    let run = run(&tables).assert_green();
    for profile in ["common", "rare"].map(|name| run.profile(name)) {
        assert_eq!(profile.counted_run.as_ref().unwrap().name, "rows 8192");
        let calls = profile.ops.iter().flat_map(|op| &op.shapes);
        let by_shape: f64 = calls.filter(|it| it.input_shapes[0][0] == 8192).filter_map(|it| it.time_ns).sum();
        let by_kind: f64 = profile.ops.iter().map(|op| op.latency_ns.as_ref().unwrap().p50).sum();
        let small = profile.by_input[0].latency_ns.p50;
        assert!(by_shape.min(by_kind) > 10.0 * small, "{}: {by_shape} and {by_kind} beside {small}", profile.name);
    }
}
