//! Patterns of layer names, such as `layer*.0.conv?`, with which one budget can cover many layers. `*` and `?` stay
//! within one dotted segment of the name, and `**` crosses segments. A pattern is translated to a regular expression.

use regex_lite::Regex;

/// A compiled pattern, which must match a layer's whole name.
#[derive(Clone, Debug)]
pub struct Pattern(Regex);

/// Returns whether a key under `layers` is a pattern, and not the name of one layer.
pub fn is_pattern(name: &str) -> bool {
    name.contains(['*', '?'])
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self, String> {
        let mut expression = String::from("(?s)^");
        let mut rest = text;
        while let Some(first) = rest.chars().next() {
            let starts_segment = rest.len() == text.len() || text[..text.len() - rest.len()].ends_with('.');
            let (translated, length) = match first {
                // As in a file glob, a whole `**` segment may also stand for no segment at all.
                '*' if starts_segment && rest.starts_with("**.") => (r"(?:.*\.)?".to_owned(), 3),
                '*' if rest.starts_with("**") => (".*".to_owned(), 2),
                '*' => ("[^.]*".to_owned(), 1),
                '?' => ("[^.]".to_owned(), 1),
                _ => (regex_lite::escape(&first.to_string()), first.len_utf8()),
            };
            expression += &translated;
            rest = &rest[length..];
        }
        Regex::new(&(expression + "$")).map(Self).map_err(|_| "the pattern is too long".to_owned())
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn matches(pattern: &str, name: &str) -> bool {
        Pattern::new(pattern).unwrap().matches(name)
    }

    #[test]
    fn wildcards_respect_segments() {
        for (pattern, name, expected) in [
            ("layer*.*.conv?", "layer1.0.conv2", true),
            ("layer*.*.conv?", "layer1.0.conv12", false),
            ("*", "layer1.0", false),
            ("a?b", "a.b", false),
            ("**", "layer1.0.conv1", true),
            ("**.conv1", "conv1", true),
            ("**.conv1", "layer1.0.conv1", true),
            ("**.conv1", "myconv1", false),
            ("layer1.**", "layer1", false),
            ("layer**1", "layer2.0.bn1", true),
            ("a[0]+*", "a[0]+é", true),
        ] {
            assert_eq!(matches(pattern, name), expected, "{pattern} against {name}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_pattern_matches_itself_and_a_plain_name_nothing_longer(name in "[a-c.*?()\\\\é]{0,16}") {
            prop_assert!(matches(&name, &name));
            let longer = format!("{name}x");
            prop_assert!(is_pattern(&name) || !matches(&name, &longer));
        }
    }
}
