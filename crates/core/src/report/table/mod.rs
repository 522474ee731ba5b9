//! The tables that are printed in the terminal for `--overview`, `--table` and `cargo latency compare`. `render` puts
//! them in order, each of the other files draws one kind, and `grid.rs` fits them to the terminal's width.

mod cells;
mod comparison;
mod grid;
mod layers;
mod operators;
mod overview;
mod timings;

pub use comparison::comparison;
pub use grid::Style;

use super::types::Report;
use grid::Paint;

/// How much of each profile to print.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// One screen is printed for each profile, with its heaviest layers and kinds of operator.
    Overview,
    /// The overview is followed by every layer and operator.
    Everything,
}

/// Returns the tables of each profile, and then one for each sweep.
pub fn render(report: &Report, extent: Extent, style: Style) -> String {
    let mut output = String::new();
    for profile in &report.profiles {
        output += &format!("{}\n\n", style.paint(Paint::Title, style.prose(&profile.name).trim_end()));
        output += &overview::overview(profile, style);
        if extent == Extent::Everything {
            output += &layers::layers(report, profile, style);
            output += &operators::operators(report, profile, style);
        }
        output += &timings::inputs(report, profile, style);
        output += &timings::synchronisation(profile, style);
        output += &timings::start_up(profile, style);
    }
    output + &report.sweeps().map(|points| timings::sweep(points, style)).collect::<String>()
}
