//! Tells a CI job from a person's own machine, by the variable `CI` that every service sets.

pub fn is_in_ci() -> bool {
    std::env::var("CI").is_ok_and(|value| !matches!(value.to_lowercase().as_str(), "" | "0" | "false"))
}
