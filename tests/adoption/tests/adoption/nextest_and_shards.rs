//! nextest starts a process for each case, and shards divide the cases among machines. Both must report the cases of
//! one plain run, and nextest must measure a model once however many budgets it has.

use std::collections::HashMap;

use crate::support::{Sandbox, case_names};

const EXPORT_RESNET: &str = r#"
import torch, torchvision
program = torch.export.export(torchvision.models.resnet18().eval(), (torch.randn(1, 3, 224, 224),))
torch.export.save(program, "resnet18.pt2")
"#;

const PROFILES: &str = r#"
[profile.resnet18]
model = "resnet18.pt2"
total = "10s"
layers."**" = "10s"

[profile.encoder]
model = "encoder.pt2"
total.macs = "1000G"
"#;

#[test]
fn resnet_with_a_budget_on_every_layer_is_measured_once() {
    let sandbox = Sandbox::new();
    sandbox.install_from_git();
    let project = sandbox.enter("project");
    project.succeeds(r#"git init -q && cp "$CHECKOUT/models/encoder.pt2" . && cargo latency init encoder.pt2"#);
    project.write("export.py", EXPORT_RESNET);
    project.succeeds(r#""$CHECKOUT/scripts/python" export.py"#);
    project.write("profiles.toml", PROFILES);

    project.succeeds("cargo test --test latency -- --out whole");
    project.succeeds("cargo test --test latency -- --shard 1/2 --out shard1");
    project.succeeds("cargo test --test latency -- --shard 2/2 --out shard2");
    project.succeeds("cargo latency merge shard1 shard2 --out merged");
    let nextest = project.succeeds("LATENCY_OUT=nextest cargo nextest run --test latency --success-output final");
    let cases = case_names(&project, "whole");
    assert_eq!(case_names(&project, "merged"), cases);
    assert_eq!(case_names(&project, "nextest"), cases);

    // Each case prints the timings that it was judged on, and two measurements never give the same ones.
    let mut cases_with_timings: HashMap<&str, usize> = HashMap::new();
    for line in nextest.text.lines().filter(|line| line.split_whitespace().take(2).eq(["time", "median"])) {
        *cases_with_timings.entry(line).or_default() += 1;
    }
    let resnet_cases = cases.iter().filter(|name| name.starts_with("resnet18::")).count();
    nextest.require(
        cases_with_timings.into_values().max() == Some(resnet_cases),
        &format!("should have printed the same timings for all {resnet_cases} cases of ResNet-18"),
    );
}
