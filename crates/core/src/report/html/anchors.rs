//! The page's section for each profile, whether or not it could be measured, and the navigation among them.

use indexmap::IndexMap;
use itertools::Itertools;
use maud::{Markup, html};

use super::words::{Status, capitalised};
use crate::model::Subject;
use crate::report::{Case, Profile, Report};
use crate::util::display::plural;

/// More links than these to profiles that need no attention would push the failures off the screen.
const MOST_LINKS_UNFOLDED: usize = 8;

#[derive(Default)]
pub struct Section<'a> {
    pub id: String,
    /// `None` for the cases that belong to no profile.
    pub name: Option<&'a str>,
    /// `None` if the model was skipped, did not load, or failed when it ran.
    pub profile: Option<&'a Profile>,
    pub cases: Vec<&'a Case>,
}

impl Section<'_> {
    /// That of its worst case. A small layer is often left undecided, which does not cloud a profile that passed.
    pub fn status(&self) -> Status {
        let has_passed = self.cases.iter().any(|case| Status::of(case) == Status::Passed);
        let is_minor = |case: &Case| has_passed && case.is_left_undecided() && case.subject != Some(Subject::Total);
        self.cases.iter().filter(|case| !is_minor(case)).map(|case| Status::of(case)).min().unwrap_or(Status::Skipped)
    }
}

/// By the profile's name.
pub struct Anchors<'a>(IndexMap<Option<&'a str>, Section<'a>>);

impl<'a> Anchors<'a> {
    pub fn new(report: &'a Report) -> Self {
        let mut sections: IndexMap<_, Section> = IndexMap::new();
        for profile in &report.profiles {
            sections.entry(Some(profile.name.as_str())).or_default().profile = Some(profile);
        }
        for case in &report.cases {
            sections.entry(case.profile.as_deref()).or_default().cases.push(case);
        }
        for (index, (name, section)) in sections.iter_mut().enumerate() {
            (section.id, section.name) = (format!("profile-{index}"), *name);
        }
        Self(sections)
    }

    pub fn of(&self, case: &'a Case) -> &Section<'a> {
        &self.0[&case.profile.as_deref()]
    }

    pub fn section(&self, profile: &'a Profile) -> &Section<'a> {
        &self.0[&Some(profile.name.as_str())]
    }

    /// Those that failed come first.
    pub fn in_order(&self) -> impl Iterator<Item = &Section<'a>> {
        self.0.values().sorted_by_key(|section| section.status())
    }

    pub fn navigation(&self) -> Markup {
        let report_failed = self.0.values().any(|section| section.status() == Status::Failed);
        let by_status = self.in_order().filter(|section| section.name.is_some()).chunk_by(|section| section.status());
        html! {
            nav aria-label="Profiles" {
                @for (status, sections) in &by_status {
                    b class=(status.name()) { (capitalised(status.name())) }
                    @let sections = sections.collect_vec();
                    @if report_failed && status != Status::Failed && sections.len() > MOST_LINKS_UNFOLDED {
                        details { summary { (plural(sections.len(), "profile")) } (links(&sections)) }
                    } @else {
                        div { (links(&sections)) }
                    }
                }
            }
        }
    }
}

fn links(sections: &[&Section]) -> Markup {
    html! {
        @for section in sections {
            a href={ "#" (section.id) } {
                (section.name.unwrap_or_default())
                @if section.profile.is_none() && section.status() == Status::Failed { " (error)" }
            }
            " "
        }
    }
}
