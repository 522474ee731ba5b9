//! Tests of the values that open inputs get, on made-up chains of operators.

use super::Usage::*;
use super::*;
use crate::model::DType;
use crate::profile::Contents;

fn input(name: &str, dtype: DType, shape: &[i64]) -> OpenInput {
    OpenInput {
        name: name.to_owned(),
        is_passed_by_name: true,
        dtype,
        needs_dtype: false,
        sizes: shape.iter().copied().map(Some).collect(),
    }
}

/// Returns the choice for `input`. Each operator of a chain reads the result of the one before,
/// and each chain begins at the input.
fn chosen(input: &OpenInput, chains: &[&[Usage]]) -> Choice {
    let mut steps = Vec::new();
    for chain in chains {
        for (place, usage) in chain.iter().enumerate() {
            let reads = if place == 0 { 0 } else { steps.len() };
            steps.push(TensorUse { operator: "Op", reads, usage: *usage, writes: vec![steps.len() + 1] });
        }
    }
    choose(input, &Findings::of(0, &steps))
}

fn up_to(high: f64) -> Choice {
    Choice::Values(Contents::Uniform { low: 0.0, high })
}

fn filled(value: f64) -> Choice {
    Choice::Values(Contents::Fill(value))
}

fn asked() -> Choice {
    Choice::Ask { operator: "Op".to_owned() }
}

#[test]
fn an_index_covers_the_smallest_of_its_tables_as_far_as_its_type_can() {
    let ids = input("ids", DType::Int64, &[2, 9]);
    assert_eq!(chosen(&ids, &[&[Copies, Indexes(Some(900))], &[Indexes(Some(700))]]), up_to(700.0));
    assert_eq!(chosen(&input("ids", DType::Uint8, &[2, 9]), &[&[Indexes(Some(900))]]), up_to(256.0));
    // The model also counts positions from the tokens that are not padding, and looks those up in a small table.
    assert_eq!(chosen(&ids, &[&[Indexes(Some(900))], &[Computes, Indexes(Some(16))], &[Keeps]]), up_to(900.0));
}

#[test]
fn a_mask_hides_nothing_whichever_value_means_that() {
    let flags = input("flags", DType::Bool, &[2, 9]);
    assert_eq!(chosen(&flags, &[&[Keeps, Steers]]), filled(1.0));
    assert_eq!(chosen(&flags, &[&[Copies, Hides]]), filled(0.0));
    assert_eq!(chosen(&flags, &[&[Negates, Hides]]), filled(1.0));
    assert_eq!(chosen(&flags, &[&[Negates, Keeps]]), filled(0.0));
    let seen = input("seen", DType::Int64, &[2, 9]);
    let padding = input("padding", DType::Int64, &[2, 9]);
    assert_eq!(chosen(&seen, &[&[Negates, Scales]]), filled(1.0));
    assert_eq!(chosen(&padding, &[&[Negates, Scales, Copies, Keeps]]), filled(0.0));
    assert_eq!(chosen(&input("attention_mask", DType::Float32, &[2, 9]), &[&[Computes, Steers]]), filled(1.0));
}

#[test]
fn a_length_is_the_whole_length_even_where_it_steers() {
    let lengths = input("n", DType::Int32, &[4]);
    assert_eq!(chosen(&lengths, &[&[Copies, Bounds(Some(200))], &[Steers]]), filled(200.0));
    assert!(matches!(chosen(&lengths, &[&[Bounds(None)]]), Choice::NeedsSizes { .. }));
    let compared = [(&[4, 1][..], &[1, 50][..]), (&[1, 4], &[50, 1]), (&[4, 50], &[4, 50]), (&[], &[50])];
    assert_eq!(compared.map(|(own, other)| Usage::of_comparing(own, other)), [Bounds(Some(50)); 4]);
    assert_eq!([&[][..], &[1, 1]].map(|other| Usage::of_comparing(&[4, 1], other)), [Computes, Bounds(Some(1))]);
}

#[test]
fn what_steers_the_work_in_any_other_way_is_asked_for() {
    let speed = input("speed", DType::Float32, &[1]);
    let ids = input("ids", DType::Int64, &[2, 9]);
    assert_eq!(chosen(&speed, &[&[Computes, Steers]]), asked());
    assert_eq!(chosen(&ids, &[&[Indexes(Some(900)), Computes, Steers]]), asked());
    assert_eq!(chosen(&ids, &[&[Computes, Indexes(Some(900))]]), asked());
    assert_eq!(chosen(&input("n", DType::Int64, &[4]), &[&[Computes, Bounds(Some(50))]]), asked());
    assert_eq!(chosen(&ids, &[&[Copies, Indexes(Some(900))], &[Copies, Indexes(Some(5))]]), asked());
    assert_eq!(chosen(&input("ids", DType::Float32, &[9]), &[&[Copies, Indexes(Some(900))]]), asked());
    assert_eq!(chosen(&input("durations", DType::Int64, &[9]), &[&[Keeps], &[Steers]]), asked());
    assert_eq!(chosen(&input("mask_ratio", DType::Float32, &[1]), &[&[Steers]]), asked());
    assert_eq!(chosen(&input("padding_mask", DType::Bool, &[2, 9]), &[&[Negates, Computes, Steers]]), asked());
    assert_eq!(choose_without_operators(&ids, "Op"), asked());
}

#[test]
fn a_signal_stays_random_and_bytes_cover_their_type() {
    let uses: &[&[Usage]] = &[&[Keeps, Computes, Indexes(Some(10))]];
    assert_eq!(chosen(&input("x", DType::Float32, &[2, 9]), uses), Choice::Values(Contents::Random));
    assert_eq!(chosen(&input("x", DType::Uint8, &[2, 9]), uses), up_to(256.0));
}

#[test]
fn the_question_has_a_line_for_each_input_with_its_name_quoted() {
    let inputs = [input("a \"b\"", DType::Float32, &[1, 2]), input("../image", DType::Float32, &[3, 9])];
    let question = ask_for_missing_values(inputs.iter().zip([&asked(); 2])).unwrap_err().to_string();
    let lines =
        "    { name = 'a \"b\"', values = [[1.0, 1.0]] },\n    { name = \"../image\", file = \"___image.npy\" },\n";
    assert!(question.contains(lines), "{question}");
}
