//! Divides the HTML page into sections, one for each profile, whether or not that profile could be measured. Each
//! section has an id for links to point at. This file also draws the navigation at the top of the page, which groups
//! those links by outcome.

use indexmap::IndexMap;
use itertools::Itertools;
use maud::{Markup, html};

use super::status::Status;
use super::words::capitalised;
use crate::model::Subject;
use crate::report::types::{Case, Profile, Report};
use crate::util::display::plural;

/// A longer list of profiles that need no attention is folded, so that it does not push the failures off the screen.
const MOST_LINKS_UNFOLDED: usize = 8;

/// One profile's part of the page.
#[derive(Default)]
pub struct Section<'a> {
    /// The id of the section's element.
    pub id: String,
    /// The profile's name, or `None` for the cases that belong to no profile.
    pub name: Option<&'a str>,
    /// The measurements, or `None` if the model was skipped, did not load, or failed when it ran.
    pub profile: Option<&'a Profile>,
    pub cases: Vec<&'a Case>,
}

impl Section<'_> {
    /// Returns the status of the section's worst case. A small layer is often left undecided, so that alone does not
    /// count against a profile that otherwise passed.
    pub fn status(&self) -> Status {
        let has_passed = self.cases.iter().any(|case| Status::of(case) == Status::Passed);
        let is_minor = |case: &Case| has_passed && case.is_left_undecided() && case.subject != Some(Subject::Total);
        self.cases.iter().filter(|case| !is_minor(case)).map(|case| Status::of(case)).min().unwrap_or(Status::Skipped)
    }
}

/// Every section of the page.
pub struct Sections<'a> {
    by_name: IndexMap<Option<&'a str>, Section<'a>>,
}

impl<'a> Sections<'a> {
    pub fn new(report: &'a Report) -> Self {
        let mut sections: IndexMap<_, Section> = IndexMap::new();
        for profile in &report.profiles {
            sections.entry(Some(profile.name.as_str())).or_default().profile = Some(profile);
        }
        for case in &report.cases {
            sections.entry(case.profile.as_deref()).or_default().cases.push(case);
        }
        for (index, (name, section)) in sections.iter_mut().enumerate() {
            section.id = format!("profile-{index}");
            section.name = *name;
        }
        Self { by_name: sections }
    }

    pub fn of_case(&self, case: &'a Case) -> &Section<'a> {
        &self.by_name[&case.profile.as_deref()]
    }

    pub fn of_profile(&self, profile: &'a Profile) -> &Section<'a> {
        &self.by_name[&Some(profile.name.as_str())]
    }

    /// Returns the sections by status, with those that failed first.
    pub fn in_order(&self) -> impl Iterator<Item = &Section<'a>> {
        self.by_name.values().sorted_by_key(|section| section.status())
    }

    pub fn navigation(&self) -> Markup {
        let report_failed = self.by_name.values().any(|section| section.status() == Status::Failed);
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
