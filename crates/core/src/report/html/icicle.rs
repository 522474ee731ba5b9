//! The layers as nested boxes, each as wide as its time.

use std::collections::HashMap;

use maud::{Markup, html};

use crate::model::parent_of;
use crate::report::{Layer, Profile, Report};
use crate::util::display::{duration, share};

/// In percent of the width. A zoom shows boxes that are far too narrow to see at first.
const NARROWEST_BOX: f64 = 0.005;

fn place(left: f64, width: f64, depth: usize) -> String {
    format!("--l:{left:.3};--w:{width:.3};--d:{depth}")
}

fn describe(layer: &Layer, time: f64) -> String {
    let parts = [
        Some(format!("{} {}", layer.name, layer.r#type).trim_end().to_owned() + ": " + &duration(time)),
        layer.share.map(share),
        layer.self_ns.map(|own| format!("own time {}", duration(own))),
        layer.source.clone(),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub fn icicle(report: &Report, profile: &Profile) -> Markup {
    let Some(whole) = profile.layer_sum_ns.filter(|_| !profile.layers.is_empty()) else { return html! {} };
    let budget_use = report.budget_use(profile);
    let mut in_children: HashMap<&str, f64> = HashMap::new();
    for layer in &profile.layers {
        *in_children.entry(parent_of(&layer.name).unwrap_or_default()).or_default() += layer.median().unwrap_or(0.0);
    }
    // Medians do not quite add up, so a layer's children and its own time share its width in proportion.
    // For each container: where its next child begins, and the width of a nanosecond.
    let (mut cursors, mut own_boxes, mut boxes) = (HashMap::new(), Vec::new(), Vec::new());
    let mut open = |name: &str, own: Option<f64>, (left, width, depth): (f64, f64, usize)| {
        let (children, own) = (*in_children.get(name)?, own.unwrap_or(0.0));
        let scale = width / (children + own).max(1.0);
        own_boxes.extend(
            (own * scale >= NARROWEST_BOX).then(|| (place(left + children * scale, own * scale, depth + 1), own)),
        );
        Some((left, scale))
    };
    cursors.extend(open("", profile.total.self_ns, (0.0, 100.0, 0)).map(|cursor| ("", cursor)));
    for layer in &profile.layers {
        let (Some(time), Some((next, scale))) =
            (layer.median(), parent_of(&layer.name).and_then(|parent| cursors.get_mut(parent)))
        else {
            continue;
        };
        let (left, width, depth) = (*next, time * *scale, 1 + layer.name.matches('.').count());
        *next += width;
        if width >= NARROWEST_BOX {
            cursors.extend(open(&layer.name, layer.self_ns, (left, width, depth)).map(|cursor| (&*layer.name, cursor)));
            boxes.push((layer, time, place(left, width, depth), depth));
        }
    }
    let depth = boxes.iter().map(|(.., depth)| depth + 1).max().unwrap_or(1);
    let own = profile.total.self_ns.map(|own| format!(", own time {}", duration(own))).unwrap_or_default();
    html! {
        h3 { "Where the time goes" @if profile.counted_run.is_some() { ", over all the runs" } }
        div.icicle role="group" aria-label={ "The layers of " (profile.name) " by time" } style={ "--depth:" (depth) } {
            button style=(place(0.0, 100.0, 0)) title={ "Sum of the layers: " (duration(whole)) (own) } { (profile.name) }
            @for (layer, time, place, _) in boxes {
                @let failed = budget_use.get(&layer.subject()).is_some_and(|used| used.failed);
                button.failed[failed] tabindex="-1" style=(place) title=(describe(layer, time))
                    { (layer.name.rsplit('.').next().unwrap_or_default()) }
            }
            @for (place, own) in own_boxes { span style=(place) title={ "Own time, outside the layers inside it: " (duration(own)) } { "own time" } }
        }
        p.note.status aria-live="polite" { "Each box is a layer, as wide as its time, and below it are the layers inside it. Click one to zoom, or use the arrow keys and Enter." }
    }
}
