//! An embedding service whose model git ignores adopts the gate, which must then judge each pull request rightly and
//! name its cause. The service is in `projects/service`.
//!
//! The two ignored tests are too slow for CI. With `--nocapture` they print each run's time and verdict.

use std::path::Path;

use crate::support::{Printed, Sandbox, Shell, set_every_slowdown};

/// A model for the service, and changes to suit its size.
struct Size {
    /// The model's module in `net/`.
    model: &'static str,
    cargo_profile: &'static str,
    /// How many needless sorts make the pooling slow.
    sorts_in_pooling: u32,
    slow_activation: &'static str,
    /// The start of the name of the layer that the slow activation is blamed on.
    activation_layer: &'static str,
    /// Whether a red run also decides the cases that the test does not assert on. A layer that happens to lie near its
    /// limit is sampled for five minutes.
    runs_every_case: bool,
}

/// Its changes are so large that no load on the machine can upset a verdict.
const SMALL: Size = Size {
    model: "small",
    cargo_profile: "dev",
    sorts_in_pooling: 40,
    slow_activation: "torch.nn.functional.gelu(x) + 1e-9 * sum((x + n).sort().values for n in range(8))",
    activation_layer: "activation",
    runs_every_case: false,
};

/// A real model, with optimised workers and changes of a real size.
const MINILM: Size = Size {
    model: "minilm",
    cargo_profile: "release",
    sorts_in_pooling: 4,
    slow_activation: "0.5 * x * (1.0 + torch.tanh(0.7978845608 * (x + 0.044715 * torch.pow(x, 3.0))))",
    activation_layer: "layers.",
    runs_every_case: true,
};

#[test]
fn changes_to_a_small_model_are_judged() {
    Service::adopting_the_gate(SMALL).judge_every_change();
}

#[test]
#[ignore = "downloads MiniLM, and builds optimised workers"]
fn changes_to_minilm_are_judged() {
    Service::adopting_the_gate(MINILM).judge_every_change();
}

#[test]
#[ignore = "downloads MiniLM and a second libtorch, and builds optimised workers for both"]
fn an_upgrade_of_tch_runs_each_side_on_its_own_libtorch() {
    let service = Service::adopting_the_gate(MINILM);
    let project = &service.project;
    service.open_pull_request("Go back to the oldest tch", || {
        project.replace("Cargo.toml", r#"tch = "0.27""#, r#"tch = "0.24""#);
        project.succeeds("cargo update --quiet tch --precise 0.24.0");
    });
    service.merge();
    service.open_pull_request("Upgrade tch", || {
        project.succeeds("git checkout -q HEAD~ Cargo.toml Cargo.lock");
        // Either version may be the quicker.
        set_every_slowdown(project, "900%");
    });

    let libtorch = || project.path(".cargo/libtorch").read_link().unwrap();
    let libtorch_before = libtorch();
    service.gate_is_green().has("differs  tch: 0.24.0 → 0.27");
    assert_nothing_was_built(service.gate_is_green().has("differs  tch: 0.24.0 → 0.27"));
    assert_eq!(libtorch(), libtorch_before);
}

#[track_caller]
fn assert_nothing_was_built(printed: &Printed) {
    printed.lacks("making").lacks("building").lacks("Compiling");
}

/// Shows the lines of a run that give its verdicts and its baselines' times.
fn show_verdicts(printed: Printed) -> Printed {
    let starts = ["encoder is ", "encoder's output ", "embed is ", "embed's output ", "  baseline "];
    for line in printed.text.lines().filter(|line| starts.iter().any(|start| line.starts_with(start))) {
        println!("          {line}");
    }
    printed
}

struct Service {
    sandbox: Sandbox,
    /// A clone of `origin.git`, which is beside it in the sandbox.
    project: Shell,
    size: Size,
}

impl Service {
    /// Pushes the service to its origin, and then merges the pull request that adds the gate.
    fn adopting_the_gate(size: Size) -> Self {
        let sandbox = Sandbox::new();
        sandbox.install_from_git();
        sandbox.succeeds("git init -q --bare -b main origin.git && git clone -q origin.git project");
        let python = sandbox.succeeds(r#""$CHECKOUT/scripts/python" -c 'import sys; print(sys.executable)'"#).text;
        let python_with_pytorch = Path::new(python.lines().last().unwrap());
        let project = sandbox
            .enter("project")
            .with_programs_from(python_with_pytorch.parent().unwrap())
            .with_variable("SERVICE", concat!(env!("CARGO_MANIFEST_DIR"), "/projects/service"))
            // A processor with instructions for bfloat16 would make the change to that type a gain.
            .with_variable("ONEDNN_MAX_CPU_ISA", "AVX2")
            .with_variable("ATEN_CPU_CAPABILITY", "avx2");
        project.succeeds(r#"git checkout -q -b main && cp -r "$SERVICE"/{Cargo.toml,src,export.py,net} ."#);
        project.succeeds("cargo generate-lockfile");
        project.write(".gitignore", "/target\n__pycache__/\n");
        project.write("README.md", "An embedding service.\n");
        project.commit("The service");

        let service = Self { sandbox, project, size };
        service.merge();
        service.open_pull_request("Add the gate", || {
            service.gate_the_model();
            service.gate_the_routine_around_it();
        });
        service.gate_is_green().has("is new since origin/main");
        service.merge();
        service
    }

    fn gate_the_model(&self) {
        let init = format!("cargo latency init encoder.pt --build 'python3 export.py {}'", self.size.model);
        self.project
            .fails(&init)
            .has("give --input input_ids=SHAPE[:DTYPE] --input attention_mask=SHAPE[:DTYPE]")
            .lacks("Compiling");
        self.project.succeeds("cat profiles.toml").has("[profile.encoder]");
        self.project
            .succeeds(&format!("{init} --input input_ids=1x64:int64 --input attention_mask=1x64:int64"))
            .has("compares each change");
        self.project.replace("profiles.toml", "\nslowdown = ", "\noutput_error = \"5%\"\nslowdown = ");
    }

    fn gate_the_routine_around_it(&self) {
        self.project.succeeds(r#"cp "$SERVICE/latency.rs" tests"#);
        let profile = format!(
            r#"
[profile.embed]
model = {{ rust = "embed" }}
cargo_profile = "{}"
baseline = {{ git = "origin/main" }}
total.slowdown = "3%"
layers."*".slowdown = "25%"
"#,
            self.size.cargo_profile
        );
        self.project.append("profiles.toml", &profile);
    }

    /// Commits what `change` does, on a new branch from the origin's `main`.
    fn open_pull_request(&self, title: &str, change: impl FnOnce()) {
        self.project.succeeds("git checkout -q -B change origin/main");
        change();
        self.project.commit(title);
    }

    fn merge(&self) {
        self.project.succeeds("git push -q origin HEAD:main");
    }

    fn gate_is_green(&self) -> Printed {
        show_verdicts(self.project.succeeds("cargo test --test latency"))
    }

    /// `asserted_cases` is a filter for the cases that the caller goes on to look at.
    fn gate_is_red(&self, asserted_cases: &str) -> Printed {
        let filter = if self.size.runs_every_case { "" } else { asserted_cases };
        show_verdicts(self.project.fails(&format!("cargo test --test latency -- {filter}")))
    }

    fn judge_every_change(&self) {
        self.a_slower_dtype_is_red();
        self.a_larger_batch_is_red();
        self.slower_rust_code_is_red_and_git_is_left_alone();
        self.slower_python_code_is_red_and_is_built_once();
        self.other_weights_are_red();
        self.a_change_to_the_readme_is_green_without_timing();
    }

    fn a_slower_dtype_is_red(&self) {
        self.open_pull_request("Use bfloat16", || {
            self.project.replace("profiles.toml", "\ndevice = ", "\ndtype = \"bfloat16\"\ndevice = ");
        });
        self.gate_is_red("encoder::total::slowdown")
            .has("---- encoder::total::slowdown ----")
            .has("differs       dtype: as saved → bfloat16");
    }

    fn a_larger_batch_is_red(&self) {
        self.open_pull_request("Eight times the batch", || {
            self.project.replace("profiles.toml", "shape = [1, 64]", "shape = [8, 64]");
        });
        // This slows every layer by far more than its limit, so all the cases are decided soon.
        self.gate_is_red("").has("---- encoder::total::slowdown ----").has("→ input_ids=int64 8×64");
    }

    fn slower_rust_code_is_red_and_git_is_left_alone(&self) {
        self.open_pull_request("Slow the pooling", || {
            let sorts = self.size.sorts_in_pooling;
            let sorted = format!("(0..{sorts}).fold(hidden.copy(), |hidden, _| hidden.sort(2, false).0.flip(2))");
            self.project.replace("src/lib.rs", "let mean = hidden", &format!("let mean = {sorted}"));
        });
        let state_of_git = || {
            let commands = "git for-each-ref; git worktree list; cksum .git/{index,HEAD,config}; \
                            git --no-optional-locks status --porcelain";
            self.project.succeeds(commands).text
        };
        let before = state_of_git();
        self.gate_is_red("embed::total::slowdown")
            .has("---- embed::total::slowdown ----")
            .has(" pool: ")
            .has(", at tests/latency.rs:")
            .has("differs       code: src/lib.rs")
            .has("building the worker of origin/main")
            .lacks("Compiling torch-sys");
        self.project
            .succeeds("cargo latency bisect origin/main --profile embed")
            .has("embed: 1 commit made it more than 3% slower")
            .has(" Slow the pooling")
            .has("layer       pool: ");
        assert_eq!(state_of_git(), before);
        self.project.succeeds("cargo latency accept --reason 'Pools in order'").has("embed: accepts a slowdown of ");
        self.project.succeeds("git checkout -q profiles.toml");
    }

    fn slower_python_code_is_red_and_is_built_once(&self) {
        self.open_pull_request("Slow the activation", || {
            self.project.replace("net/activation.py", "torch.nn.functional.gelu(x)", self.size.slow_activation);
        });
        self.gate_is_red("total::slowdown")
            .has("---- encoder::total::slowdown ----")
            .has(&format!(" {}", self.size.activation_layer))
            .has(", at net/activation.py:")
            .has("differs       sources: net/activation.py")
            // The routine is slower too, and blames its stage that runs the model.
            .has(" model: ");
        let second_run = show_verdicts(self.project.fails("cargo test --test latency -- total::slowdown"));
        assert_nothing_was_built(second_run.has("---- encoder::total::slowdown ----"));
    }

    fn other_weights_are_red(&self) {
        self.open_pull_request("Leave the weights random", || {
            self.project.replace("export.py", "trained=True", "trained=False");
        });
        show_verdicts(self.project.fails("cargo test --test latency -- output_error"))
            .has("---- encoder::total::output_error ----")
            .has("differs       sources: export.py");
    }

    fn a_change_to_the_readme_is_green_without_timing(&self) {
        self.open_pull_request("Reword the README", || self.project.replace("README.md", "An", "Our"));
        self.gate_is_green().has("test result: ok");
        let report = self.sandbox.last_report();
        let profiles = report["profiles"].as_array().unwrap();
        assert_eq!(profiles.len(), 2);
        for profile in profiles {
            assert!(profile.get("same_as").is_some() && profile.get("baseline").is_none(), "{profile}");
            assert_eq!(profile["samples"], 0);
        }
    }
}
