//! "Where the time goes" on the HTML page: an icicle chart, which is a flame graph that hangs downwards. Each layer is
//! a box as wide as its time, with its children in the row below. This file places the boxes, and `icicle.js` zooms
//! into them.

use std::collections::HashMap;

use maud::{Markup, html};

use crate::model::parent_of;
use crate::report::types::{Layer, Profile, Report};
use crate::util::display::{duration, share};

/// A box is left out if it is narrower than this percentage of the chart. The limit is tiny, because zooming in shows
/// boxes that are far too narrow to see at first.
const NARROWEST_BOX: f64 = 0.005;

/// Where a box lies. Its left edge and its width are percentages of the chart, and its depth is its row.
#[derive(Clone, Copy)]
struct Place {
    left: f64,
    width: f64,
    depth: usize,
}

impl Place {
    const WHOLE_MODEL: Self = Self { left: 0.0, width: 100.0, depth: 0 };

    /// Returns the CSS variables from which the style sheet positions the box.
    fn style(self) -> String {
        format!("--l:{:.3};--w:{:.3};--d:{}", self.left, self.width, self.depth)
    }
}

/// The room inside a container's box.
struct Container {
    /// The left edge of the next child.
    next_left: f64,
    /// The width of one nanosecond.
    scale: f64,
}

/// The boxes of a chart, as they are placed from the top down.
#[derive(Default)]
struct Boxes<'a> {
    /// The summed time of each container's children.
    children_times: HashMap<&'a str, f64>,
    containers: HashMap<&'a str, Container>,
    /// The box of each layer, with the layer's time.
    layers: Vec<(Place, &'a Layer, f64)>,
    /// The box for each container's self time, with that time.
    own_times: Vec<(Place, f64)>,
}

impl<'a> Boxes<'a> {
    fn of(profile: &'a Profile) -> Self {
        let mut boxes = Self::default();
        for layer in &profile.layers {
            let parent = parent_of(&layer.name).unwrap_or_default();
            *boxes.children_times.entry(parent).or_default() += layer.median().unwrap_or(0.0);
        }
        boxes.open_container("", profile.total.self_ns, Place::WHOLE_MODEL);
        profile.layers.iter().for_each(|layer| boxes.add_layer(layer));
        boxes
    }

    /// Places `layer` after its earlier siblings, unless it or its parent is too narrow.
    fn add_layer(&mut self, layer: &'a Layer) {
        let Some(time) = layer.median() else { return };
        let Some(parent) = parent_of(&layer.name).and_then(|parent| self.containers.get_mut(parent)) else { return };
        let place =
            Place { left: parent.next_left, width: time * parent.scale, depth: 1 + layer.name.matches('.').count() };
        parent.next_left += place.width;
        if place.width >= NARROWEST_BOX {
            self.open_container(&layer.name, layer.self_ns, place);
            self.layers.push((place, layer, time));
        }
    }

    /// Makes room below `place` for the children of the layer `name`, if it has any, and places its self time after
    /// them.
    fn open_container(&mut self, name: &'a str, own_time: Option<f64>, place: Place) {
        let Some(&children_time) = self.children_times.get(name) else { return };
        let own_time = own_time.unwrap_or(0.0);
        // Medians do not quite add up, so the children and the self time share the width in proportion.
        let scale = place.width / (children_time + own_time).max(1.0);
        let own_place =
            Place { left: place.left + children_time * scale, width: own_time * scale, depth: place.depth + 1 };
        if own_place.width >= NARROWEST_BOX {
            self.own_times.push((own_place, own_time));
        }
        self.containers.insert(name, Container { next_left: place.left, scale });
    }
}

/// Returns the text that is shown for a layer's box when it is hovered over or focused.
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
    let boxes = Boxes::of(profile);
    let depth = boxes.layers.iter().map(|(place, ..)| place.depth + 1).max().unwrap_or(1);
    let own = profile.total.self_ns.map(|own| format!(", own time {}", duration(own))).unwrap_or_default();
    html! {
        h3 { "Where the time goes" @if profile.counted_run.is_some() { ", over all the runs" } }
        div.icicle role="group" aria-label={ "The layers of " (profile.name) " by time" } style={ "--depth:" (depth) } {
            button style=(Place::WHOLE_MODEL.style()) title={ "Sum of the layers: " (duration(whole)) (own) } { (profile.name) }
            @for (place, layer, time) in boxes.layers {
                @let failed = budget_use.get(&layer.subject()).is_some_and(|used| used.failed);
                button.failed[failed] tabindex="-1" style=(place.style()) title=(describe(layer, time))
                    { (layer.name.rsplit('.').next().unwrap_or_default()) }
            }
            @for (place, own) in boxes.own_times { span style=(place.style()) title={ "Own time, outside the layers inside it: " (duration(own)) } { "own time" } }
        }
        p.note.status aria-live="polite" { "Each box is a layer, as wide as its time, and below it are the layers inside it. Click one to zoom, or use the arrow keys and Enter." }
    }
}
