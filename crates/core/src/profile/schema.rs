//! Generates the JSON Schema that editors check `profiles.toml` against, from the parser's own
//! tables of settings, metrics and input forms.

use serde_json::{Map, Value, json};

use super::calibration::{WORKLOADS, WorkloadKind};
use super::dtype::DType;
use super::inputs::FORMS;
use super::overrides::Level;
use super::settings::{ALLOCATORS, FALLBACKS, SETTINGS};
use crate::model::{Metric, Subject};
use crate::stats::Statistic;

fn reference(name: &str) -> Value {
    json!({ "$ref": format!("#/definitions/{name}") })
}

fn table<Key: ToString>(fields: impl IntoIterator<Item = (Key, Value)>) -> Value {
    let properties: Map<String, Value> = fields.into_iter().map(|(key, schema)| (key.to_string(), schema)).collect();
    json!({ "type": "object", "properties": properties, "additionalProperties": false })
}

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

fn words<T>(choices: &[(&str, T)]) -> Value {
    json!({ "enum": choices.iter().map(|(word, _)| word).collect::<Vec<_>>() })
}

fn removable(schema: Value) -> Value {
    any_of([schema, json!({ "const": false })])
}

/// The manual's own line on `key`, from its table.
fn described(key: &str, schema: Value) -> Value {
    let manual = include_str!("../../../../docs/reference/profiles.md");
    let row = manual.lines().find(|line| {
        line.strip_prefix("| ")
            .and_then(|row| row.split(" |").next())
            .is_some_and(|keys| keys.contains(&format!("`{key}`")))
    });
    let meaning = row.and_then(|row| row.trim_end_matches(" |").rsplit("| ").next());
    json!({ "description": meaning.unwrap_or_else(|| panic!("docs/profiles.md has no row for `{key}`")), "allOf": [schema] })
}

fn setting(key: &str) -> Value {
    let number_or =
        |word: &str, least: u8| any_of([json!({ "type": "integer", "minimum": least }), json!({ "const": word })]);
    let text = || of_type("string");
    let or_variable = |number: &str| json!({ "type": [number, "string"], "exclusiveMinimum": 0 });
    let schema = match key {
        "model" => any_of([text(), table([("rust", text())])]),
        "method" | "cargo_profile" => text(),
        "compiled_from" | "renamed_from" => removable(text()),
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

fn level(level: Level) -> Value {
    table(SETTINGS.iter().map(|(key, _)| key).chain(level.keys()).map(|key| (key, setting(key))))
}

fn budgets(subject: &Subject) -> Value {
    let limit = |metric| match metric {
        Metric::Latency(_) => any_of([
            reference("duration"),
            table(Statistic::ALL.map(|it| (it.name(), removable(reference("duration"))))),
        ]),
        Metric::FirstRun | Metric::LoadTime => reference("duration"),
        Metric::Share | Metric::OutputError => reference("percentage"),
        Metric::Slowdown => reference("change"),
        Metric::Memory | Metric::Resident | Metric::Growth => of_type("string"),
        Metric::Macs | Metric::Flops | Metric::Params | Metric::Throughput => {
            json!({ "type": ["number", "string"], "exclusiveMinimum": 0 })
        }
    };
    let metrics = Metric::ALL.into_iter().filter(|metric| metric.applies_to(subject));
    removable(any_of([
        reference("duration"),
        table(metrics.map(|metric| (metric.key(), described(metric.key(), removable(limit(metric)))))),
    ]))
}

fn input() -> Value {
    let field = |key: &str| match key {
        "shape" | "dtype" => reference(key),
        "name" | "file" | "files" | "key" => of_type("string"),
        "layout" => any_of([words(super::layout::LAYOUTS), array(of_type("integer"))]),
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

#[test]
fn the_published_schema_is_that_of_the_parser() {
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
    crate::testing::assert_is_current("schemas/profiles.schema.json", &format!("{schema:#}\n"));
}
