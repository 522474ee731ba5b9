//! Generates `schemas/profiles.schema.json`, the JSON Schema with which editors check and complete `profiles.toml`. It
//! is made from the parser's own lists of settings, metrics and input forms, and takes each key's description from its
//! row in `docs/reference/profiles.md`. This module is compiled only for tests, and its one test fails if the committed
//! file is out of date.
//!
//! A new metric needs an arm in `limit`, and a new setting one in `setting`. Either also needs a row in that page. Then
//! run `UPDATE_GENERATED=1 cargo test -p latency-budget-core --lib schema` to rewrite the file.

use serde_json::{Map, Value, json};

use super::accepted::ACCEPTED_KEYS;
use super::calibration::{WORKLOADS, WorkloadKind};
use super::inputs::FORMS;
use super::level::Level;
use super::setting_keys::{ALLOCATORS, FALLBACKS};
use crate::model::{DType, Metric, Subject};
use crate::stats::Statistic;

/// Refers to one of the `definitions` in `schema`.
fn reference(name: &str) -> Value {
    json!({ "$ref": format!("#/definitions/{name}") })
}

/// Describes a table that may have these keys and no others.
fn table<Key: ToString>(fields: impl IntoIterator<Item = (Key, Value)>) -> Value {
    let properties: Map<String, Value> = fields.into_iter().map(|(key, schema)| (key.to_string(), schema)).collect();
    json!({ "type": "object", "properties": properties, "additionalProperties": false })
}

/// Describes a table with any keys, whose values all match `schema`.
fn table_of(schema: Value) -> Value {
    json!({ "type": "object", "additionalProperties": schema })
}

fn any_of<const N: usize>(schemas: [Value; N]) -> Value {
    json!({ "anyOf": schemas.to_vec() })
}

fn of_type(name: &str) -> Value {
    json!({ "type": name })
}

fn array(items: Value) -> Value {
    json!({ "type": "array", "items": items })
}

/// Describes a string that is one of the words of `choices`.
fn words<T>(choices: &[(&str, T)]) -> Value {
    json!({ "enum": choices.iter().map(|(word, _)| word).collect::<Vec<_>>() })
}

/// Allows `false` as well, which removes what an earlier table has set.
fn removable(schema: Value) -> Value {
    any_of([schema, json!({ "const": false })])
}

/// Adds the manual's description of `key` to `schema`. That is the last cell of the row whose first cell names the key.
fn described(key: &str, schema: Value) -> Value {
    let manual = include_str!("../../../../docs/reference/profiles.md");
    let names_the_key = |row: &&str| {
        let first_cell = row.strip_prefix("| ").and_then(|cells| cells.split(" |").next());
        first_cell.is_some_and(|cell| cell.contains(&format!("`{key}`")))
    };
    let row = manual.lines().find(names_the_key);
    let row = row.unwrap_or_else(|| panic!("docs/reference/profiles.md has no table row that begins with `{key}`"));
    json!({ "description": row.trim_end_matches(" |").rsplit("| ").next(), "allOf": [schema] })
}

/// Describes the value of one key of a profile's table.
fn setting(key: &str) -> Value {
    let number_or =
        |word: &str, least: u8| any_of([json!({ "type": "integer", "minimum": least }), json!({ "const": word })]);
    let text = || of_type("string");
    let or_variable = |number: &str| json!({ "type": [number, "string"], "exclusiveMinimum": 0 });
    let schema = match key {
        "model" => any_of([text(), table([("rust", text())]), table([("python", text()), ("folder", text())])]),
        "method" | "cargo_profile" => text(),
        "compiled_from" | "renamed_from" | "since" => removable(text()),
        "device" => {
            json!({ "type": "string", "pattern": "^(cpu|cuda(:[0-9]+)?|mps|auto)$", "examples": ["cpu", "cuda", "mps", "auto"] })
        }
        "machines" | "ignore_ops" | "custom_ops" => array(text()),
        "if_unavailable" | "inconclusive" => words(FALLBACKS),
        "allocator" => words(ALLOCATORS),
        "dtype" => reference("dtype"),
        "threads" => number_or("all", 1),
        "warmup" => number_or("auto", 0),
        "samples" => number_or("auto", 1),
        "confidence" => json!({ "type": "number", "minimum": 0.5, "exclusiveMaximum": 1 }),
        "max_time" => any_of([reference("duration"), json!({ "const": "auto" })]),
        "timeout" => reference("duration"),
        "baseline" => {
            let form = |key| table([(key, text())]);
            removable(any_of([text(), form("git"), form("dir"), form("profile")]))
        }
        "build" => {
            let mut build = table([("command", text()), ("sources", array(text())), ("outputs", array(text()))]);
            build["required"] = json!(["command"]);
            removable(build)
        }
        "environment" => {
            let mut environment = table([("command", text()), ("sources", array(text())), ("python", text())]);
            environment["required"] = json!(["command", "sources", "python"]);
            removable(environment)
        }
        "onnx" => {
            let config = table_of(json!({ "type": ["string", "object"] }));
            removable(table([
                ("optimization", words(super::onnx::OPTIMIZATIONS)),
                ("config", config),
                ("version", text()),
            ]))
        }
        "accepted" => array(accepted_entry()),
        "min_effect" => reference("percentage"),
        "calibration" => {
            let form = |kind: &WorkloadKind| {
                table(
                    [
                        ("time", reference("duration")),
                        ("workload", json!({ "const": kind.number })),
                        (kind.key, text()),
                    ]
                    .into_iter()
                    .chain(kind.has_threads.then(|| ("threads", json!({ "type": "integer", "minimum": 1 })))),
                )
            };
            removable(any_of(WORKLOADS.each_ref().map(form)))
        }
        "count" | "tf32" | "cudnn_benchmark" => of_type("boolean"),
        "seed" => json!({ "type": "integer", "minimum": 0 }),
        "input_shape" => reference("shape"),
        "inputs" => array(reference("input")),
        "generate" => {
            let mut generate = table(["prompt", "tokens"].map(|key| (key, or_variable("integer"))));
            generate["required"] = json!(["prompt", "tokens"]);
            removable(generate)
        }
        "carry" => removable(table_of(json!({ "type": ["string", "integer"] }))),
        "load" => removable(table([("concurrency", or_variable("integer")), ("rate", or_variable("number"))])),
        "sweep" | "mix" => removable(table_of(array(of_type("integer")))),
        "total" => return reference("total"),
        "layers" => return removable(table_of(reference("layer"))),
        "ops" => return removable(table_of(reference("op"))),
        "at" | "machine" => return table_of(reference(key)),
        _ => panic!("`{key}` has no schema"),
    };
    described(key, schema)
}

/// Describes one of a profile's `accepted` entries.
fn accepted_entry() -> Value {
    let field = |key: &str| match key {
        "reason" => of_type("string"),
        "at" => array(of_type("string")),
        "slowdown" => reference("percentage"),
        "output_error" => any_of([reference("percentage"), json!({ "const": "any" })]),
        "layers" | "ops" => table_of(any_of([reference("percentage"), of_type("object")])),
        _ => panic!("`{key}` has no schema"),
    };
    let mut entry = table(ACCEPTED_KEYS.map(|key| (key, field(key))));
    entry["required"] = json!(["reason"]);
    entry
}

/// Describes one kind of table, such as `[defaults]`.
fn level(level: Level) -> Value {
    table(level.all_keys().map(|key| (key, setting(key))))
}

/// Describes how a limit on `metric` is written. It must accept what `limit_value` in `budgets.rs` reads.
fn limit(metric: Metric) -> Value {
    match metric {
        Metric::Latency(_) => any_of([
            reference("duration"),
            table(Statistic::ALL.map(|statistic| (statistic.name(), removable(reference("duration"))))),
        ]),
        Metric::FirstRun | Metric::LoadTime => reference("duration"),
        Metric::Share | Metric::OutputError => reference("percentage"),
        Metric::GraphBreaks | Metric::Recompiles => json!({ "type": "integer", "minimum": 0 }),
        Metric::Slowdown | Metric::Drift => reference("change"),
        Metric::Memory | Metric::Resident | Metric::Growth => of_type("string"),
        Metric::Macs | Metric::Flops | Metric::Params | Metric::Throughput => {
            json!({ "type": ["number", "string"], "exclusiveMinimum": 0 })
        }
    }
}

/// Describes the budgets of a subject: a bare time, or a table of the metrics that apply to it.
fn budgets(subject: &Subject) -> Value {
    let metrics = Metric::ALL.into_iter().filter(|metric| metric.applies_to(subject));
    removable(any_of([
        reference("duration"),
        table(metrics.map(|metric| (metric.key(), described(metric.key(), removable(limit(metric)))))),
    ]))
}

/// Describes one entry of `inputs`, in any of its forms.
fn input() -> Value {
    let field = |key: &str| match key {
        "shape" | "dtype" => reference(key),
        "name" | "file" | "files" | "key" => of_type("string"),
        "layout" => any_of([words(super::inputs::layout::LAYOUTS), array(of_type("integer"))]),
        "range" => array(of_type("number")),
        "fill" => json!({ "type": ["number", "boolean"] }),
        "value" => json!({ "type": ["number", "boolean", "string"] }),
        "values" => json!({ "type": ["array", "number", "boolean"] }),
        "repeat" => json!({ "type": ["integer", "string"] }),
        "list" | "tuple" => array(reference("input")),
        "dict" => table_of(reference("input")),
        _ => panic!("`{key}` has no schema"),
    };
    let form = |(main, extra): &(&str, &[&str])| {
        let mut form = table([main, &"name"].into_iter().chain(*extra).map(|key| (key, field(key))));
        form["required"] = json!([main]);
        form
    };
    json!({ "anyOf": FORMS.iter().map(form).collect::<Vec<_>>() })
}

/// Describes the whole file.
fn schema() -> Value {
    let mut schema = table([("defaults", level(Level::Defaults)), ("profile", table_of(level(Level::Profile)))]);
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["title"] = json!("latency-budget profiles");
    schema["required"] = json!(["profile"]);
    schema["definitions"] = json!({
        "duration": { "type": "string", "pattern": "^[0-9.eE_+-]+ ?(ns|us|µs|μs|ms|s|m|min|h)$", "examples": ["4ms"] },
        "change": { "type": "string", "pattern": "^[+-]?[0-9.]+ ?%$", "examples": ["3%", "-20%"] },
        "percentage": { "type": "string", "pattern": "^[0-9.]+ ?%$", "examples": ["40%"] },
        "dtype": words(DType::NAMES),
        "shape": any_of([array(json!({ "type": ["integer", "string"], "minimum": 0 })), of_type("string")]),
        "input": input(),
        "total": budgets(&Subject::Total),
        "layer": budgets(&Subject::Layer(String::new())),
        "op": budgets(&Subject::Op(String::new())),
        "at": level(Level::At),
        "machine": level(Level::Machine),
    });
    schema
}

#[test]
fn the_published_schema_is_that_of_the_parser() {
    crate::testing::assert_is_current("schemas/profiles.schema.json", &format!("{:#}\n", schema()));
}
