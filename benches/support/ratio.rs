//! Ratios of interleaved runs. criterion times each pair, and each benchmark then prints the median of their ratios.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use criterion::{Criterion, SamplingMode};

use super::{median, root};

const WARM_UP_RUNS: usize = 20;

/// `time(true)` is the numerator. The two take turns to go first. `None` if a filter left it out.
pub fn ratio<Time: FnMut(bool) -> f64>(
    criterion: &mut Criterion,
    name: &str,
    set_up: impl Fn() -> Time,
) -> Option<f64> {
    let (mut time, mut ratios) = (None, Vec::new());
    let mut group = criterion.benchmark_group("ratio");
    group
        .sampling_mode(SamplingMode::Flat)
        .sample_size(60)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(5));
    group.bench_function(name, |bencher| {
        let time = time.get_or_insert_with(|| {
            let mut time = set_up();
            (0..WARM_UP_RUNS).for_each(|run| _ = time(run % 2 == 0));
            time
        });
        bencher.iter_custom(|pairs| {
            let mut pair = || {
                let numerator_first = ratios.len() / 4 % 2 == 0;
                let (first, second) = (time(numerator_first), time(!numerator_first));
                ratios.push(if numerator_first { first / second } else { second / first });
                first + second
            };
            Duration::from_nanos((0..pairs).map(|_| pair()).sum::<f64>() as u64)
        });
    });
    let middle = (!ratios.is_empty()).then(|| median(ratios.iter().copied()))?;
    println!("{name} = {middle:.4}, the median of {} pairs\n", ratios.len());
    Some(middle)
}

/// Each call times one run in a script of `benches`, under the same allocator setting.
pub fn python_runner(script: &str, arguments: &[&OsStr]) -> impl FnMut() -> f64 + use<> {
    let mut command = Command::new(root().join("scripts/python"));
    command.arg(root().join("benches").join(script)).args(arguments).env_remove("LD_LIBRARY_PATH");
    command.env("MALLOC_MMAP_MAX_", "0").env("MALLOC_TRIM_THRESHOLD_", i64::MAX.to_string());
    #[expect(clippy::zombie_processes, reason = "it ends when its input closes")]
    let python = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut requests, mut answers) = (python.stdin.unwrap(), BufReader::new(python.stdout.unwrap()).lines());
    move || {
        writeln!(requests).unwrap();
        answers.next().unwrap().unwrap().parse().unwrap()
    }
}
