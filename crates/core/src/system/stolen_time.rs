//! Whether the time that a hypervisor takes from a running thread is left out of that thread's CPU clock.
//!
//! Linux has two accounts of stolen time. The total in `/proc/stat` needs only `CONFIG_PARAVIRT`. The scheduler's clock,
//! from which a thread's CPU clock is read, loses it only in a kernel that was built with
//! `CONFIG_PARAVIRT_TIME_ACCOUNTING` and booted without `no-steal-acc` (`update_rq_clock_task` in `kernel/sched/core.c`).
//! So a figure in `/proc/stat` proves nothing about the clock, and the kernel's configuration has to be read.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

const NEEDED_OPTION: &str = "CONFIG_PARAVIRT_TIME_ACCOUNTING=y";
const BOOT_FLAG_AGAINST: &str = "no-steal-acc";
/// Stolen time is this word of the first line of `/proc/stat`, whose label is word 0.
const STOLEN_WORD: usize = 8;

/// Returns true only where the system shows that stolen time is left out, or that there is no hypervisor. This may
/// start a process, so a worker must not call it.
pub fn is_left_out_of_cpu_clock() -> bool {
    static ANSWER: LazyLock<bool> = LazyLock::new(|| is_left_out_under(Path::new("/")));
    *ANSWER
}

fn is_left_out_under(root: &Path) -> bool {
    let read = |path| fs::read_to_string(root.join(path)).unwrap_or_default();
    match read("proc/stat").split_whitespace().nth(STOLEN_WORD) {
        None => false,
        // Nothing is ever stolen from a real machine, but some hypervisors take time and never tell their guests.
        Some("0") => has_no_hypervisor(&read("proc/cpuinfo")),
        Some(_) => {
            // The kernel takes `_` and `-` in its flags to be the same.
            let boot_flags = read("proc/cmdline").replace('_', "-");
            let is_turned_off = boot_flags.split_whitespace().any(|flag| flag.starts_with(BOOT_FLAG_AGAINST));
            !is_turned_off && kernel_configuration(root).is_some_and(|it| it.lines().any(|line| line == NEEDED_OPTION))
        }
    }
}

/// Only x86 has a line of `flags`, which says whether it is a guest. Other processors do not say.
fn has_no_hypervisor(cpuinfo: &str) -> bool {
    let flags = cpuinfo.lines().find(|line| line.starts_with("flags"));
    flags.is_some_and(|flags| !flags.split_whitespace().any(|flag| flag == "hypervisor"))
}

/// Reads the running kernel's own copy of its configuration, or the one that was installed with it. A container often
/// has neither.
fn kernel_configuration(root: &Path) -> Option<String> {
    let built_in = || {
        let packed = fs::File::open(root.join("proc/config.gz")).ok()?;
        let unpacked = Command::new("gzip").arg("-d").stdin(packed).output().ok()?;
        unpacked.status.success().then(|| String::from_utf8_lossy(&unpacked.stdout).into_owned())
    };
    let installed = || {
        let release = fs::read_to_string(root.join("proc/sys/kernel/osrelease")).ok()?;
        fs::read_to_string(root.join(format!("boot/config-{}", release.trim()))).ok()
    };
    built_in().or_else(installed)
}

#[cfg(test)]
mod tests {
    use super::*;

    const WITH_THE_OPTION: &str = "CONFIG_PARAVIRT=y\nCONFIG_PARAVIRT_TIME_ACCOUNTING=y\n";
    const AS_IN_DEBIAN: &str = "CONFIG_PARAVIRT=y\n# CONFIG_PARAVIRT_TIME_ACCOUNTING is not set\n";
    const INSTALLED: &str = "boot/config-6.1.0";
    /// It is packed before it is read.
    const BUILT_IN: &str = "proc/config";
    const NOTHING_STOLEN: (&str, &str) = ("proc/stat", "cpu  9 9 9 9 9 9 9 0 0 0\n");

    /// For an x86 guest that has been told of stolen time, with these files added or replaced.
    fn is_left_out(files: &[(&str, &str)]) -> bool {
        let root = tempfile::tempdir().unwrap();
        let guest = [
            ("proc/stat", "cpu  9 9 9 9 9 9 9 7 0 0\n"),
            ("proc/cpuinfo", "processor\t: 0\nflags\t\t: sse hypervisor avx\n"),
            ("proc/cmdline", "ro quiet\n"),
            ("proc/sys/kernel/osrelease", "6.1.0\n"),
        ];
        for (name, text) in guest.iter().chain(files) {
            let path = root.path().join(name);
            crate::util::files::write_atomically(&path, text.as_bytes()).unwrap();
            if *name == BUILT_IN {
                assert!(Command::new("gzip").arg(path).status().unwrap().success());
            }
        }
        is_left_out_under(root.path())
    }

    #[test]
    fn a_guest_needs_a_kernel_that_was_built_and_booted_for_it() {
        for place in [INSTALLED, BUILT_IN] {
            assert!(is_left_out(&[(place, WITH_THE_OPTION)]));
            assert!(!is_left_out(&[(place, AS_IN_DEBIAN)]));
            assert!(!is_left_out(&[(place, WITH_THE_OPTION), ("proc/cmdline", "ro no-steal-acc\n")]));
        }
    }

    #[test]
    fn only_the_running_kernels_configuration_counts() {
        assert!(!is_left_out(&[]));
        assert!(!is_left_out(&[("boot/config-6.12.0", WITH_THE_OPTION)]));
        assert!(!is_left_out(&[(BUILT_IN, AS_IN_DEBIAN), (INSTALLED, WITH_THE_OPTION)]));
    }

    #[test]
    fn no_stolen_time_is_believed_only_of_a_machine_that_is_known_to_be_real() {
        assert!(is_left_out(&[NOTHING_STOLEN, ("proc/cpuinfo", "flags\t\t: sse avx\n")]));
        assert!(!is_left_out(&[NOTHING_STOLEN, (INSTALLED, WITH_THE_OPTION)]));
        assert!(!is_left_out(&[NOTHING_STOLEN, ("proc/cpuinfo", "Features\t: fp asimd\n")]));
        assert!(!is_left_out(&[("proc/stat", "")]));
    }
}
