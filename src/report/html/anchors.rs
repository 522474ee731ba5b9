//! The page's section for each profile, whether or not it loaded, and the navigation among them.

use indexmap::IndexMap;
use maud::{Markup, html};

use crate::report::{Case, Report};

#[derive(Default)]
pub struct Section<'a> {
    pub id: String,
    pub is_loaded: bool,
    pub cases: Vec<&'a Case>,
}

/// By the profile's name. The cases that belong to no profile are under none.
pub struct Anchors<'a>(IndexMap<Option<&'a str>, Section<'a>>);

impl<'a> Anchors<'a> {
    pub fn new(report: &'a Report) -> Self {
        let loaded = report
            .profiles
            .iter()
            .map(|it| (Some(it.name.as_str()), Section { is_loaded: true, ..Section::default() }));
        let mut sections: IndexMap<_, Section> = loaded.collect();
        report.cases.iter().for_each(|case| sections.entry(case.profile.as_deref()).or_default().cases.push(case));
        sections.values_mut().enumerate().for_each(|(index, section)| section.id = format!("profile-{index}"));
        Self(sections)
    }

    pub fn of(&self, case: &'a Case) -> Option<&str> {
        self.0.get(&case.profile.as_deref()).map(|section| section.id.as_str())
    }

    pub fn section(&self, profile: &'a str) -> &Section<'a> {
        &self.0[&Some(profile)]
    }

    pub fn unloaded(&self) -> impl Iterator<Item = (Option<&'a str>, &Section<'a>)> {
        self.0.iter().filter(|(_, section)| !section.is_loaded).map(|(name, section)| (*name, section))
    }

    pub fn navigation(&self) -> Markup {
        html! {
            nav aria-label="Profiles" {
                @for (name, section) in self.0.iter().filter_map(|(name, section)| Some(((*name)?, section))) {
                    @let failed = section.cases.iter().any(|case| case.failed);
                    a.failed[failed].unloaded[!section.is_loaded] href={ "#" (section.id) } {
                        @if failed { span role="img" aria-label="failed:" { "✗ " } }
                        (name)
                        @if !section.is_loaded { @if failed { " (not loaded)" } @else { " (skipped)" } }
                    }
                    " "
                }
            }
        }
    }
}
