//! Assertions on what a command printed.

/// A command's standard output and standard error, in the order in which it wrote them.
pub struct Printed {
    pub command: String,
    pub text: String,
}

impl Printed {
    #[track_caller]
    pub fn has(&self, wanted: &str) -> &Self {
        self.require(self.text.contains(wanted), &format!("should have printed `{wanted}`"))
    }

    #[track_caller]
    pub fn lacks(&self, unwanted: &str) -> &Self {
        self.require(!self.text.contains(unwanted), &format!("should not have printed `{unwanted}`"))
    }

    /// Fails the test unless `holds`, and shows all that the command printed.
    #[track_caller]
    pub fn require(&self, holds: bool, expectation: &str) -> &Self {
        assert!(holds, "{}\n`{}` {expectation}", self.text, self.command);
        self
    }
}
