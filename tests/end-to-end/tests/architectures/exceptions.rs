//! The differences that are known and accepted. Each counts against the score, but fails nothing.

/// The architecture, the aspect that differs, and why.
const EXCEPTIONS: &[(&str, &str, &str)] = &[];

pub fn reason(architecture: &str, aspect: &str) -> Option<&'static str> {
    EXCEPTIONS
        .iter()
        .find(|exception| (exception.0, exception.1) == (architecture, aspect))
        .map(|exception| exception.2)
}
