//! The page's section for each profile, whether or not it could be measured, and the navigation among them.

use indexmap::IndexMap;
use itertools::Itertools;
use maud::{Markup, html};

use super::words::{Status, capitalised};
use crate::report::{Case, Profile, Report};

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
    pub fn status(&self) -> Status {
        self.cases.iter().map(|case| Status::of(case)).min().unwrap_or(Status::Skipped)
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
        let by_status = self.in_order().filter(|section| section.name.is_some()).chunk_by(|section| section.status());
        html! {
            nav aria-label="Profiles" {
                @for (status, sections) in &by_status {
                    b class=(status.name()) { (capitalised(status.name())) }
                    div {
                        @for section in sections {
                            a href={ "#" (section.id) } {
                                (section.name.unwrap_or_default())
                                @if section.profile.is_none() && status == Status::Failed { " (error)" }
                            }
                            " "
                        }
                    }
                }
            }
        }
    }
}
