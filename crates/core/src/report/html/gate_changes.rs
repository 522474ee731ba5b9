//! The part of the HTML page that lists the ways in which the change loosens the gate itself. It comes before all else,
//! since it says how much a green result is worth.

use maud::{Markup, html};

use super::words::with_code;
use crate::report::types::{GateChanges, Report};

pub fn gate_changes(report: &Report) -> Markup {
    let Some(changes) = &report.gate_changes else { return html! {} };
    html! {
        section #gate-changes {
            h2 { (GateChanges::HEADING) }
            p.note { "The profile file is compared with that of " (changes.base) "." }
            @for change in &changes.changes {
                p.warning {
                    b { (change.profile) ": " } (with_code(&change.description))
                    @if let Some(reason) = &change.reason { ": " q { (reason) } }
                    @if let Some((file, line)) = report.file.as_ref().zip(change.line) { " " span.note { (file) ":" (line) } }
                }
            }
        }
    }
}
