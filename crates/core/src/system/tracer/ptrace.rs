//! Implements the tracer on Linux, by following a command's processes with `ptrace`. A seccomp filter stops them only
//! at the system calls that name a path, so the rest of their work runs at full speed.
#![allow(unsafe_code)]

use std::collections::HashSet;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use libc::{c_int, pid_t, sock_filter};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitOptions, kill_process};

use super::events::{Access, Event};
use super::system_calls::{self, SystemCall, WATCHED};

/// These options report the filter's stops and each `exec`, follow every new process and thread, and kill them all if
/// the tracer dies.
const OPTIONS: c_int = libc::PTRACE_O_TRACESECCOMP
    | libc::PTRACE_O_TRACEFORK
    | libc::PTRACE_O_TRACEVFORK
    | libc::PTRACE_O_TRACECLONE
    | libc::PTRACE_O_TRACEEXEC
    | libc::PTRACE_O_EXITKILL;

/// The kernel's `AUDIT_ARCH_*` for this machine's own programs.
const ARCHITECTURE: u32 = if cfg!(target_arch = "x86_64") { 0xc000_003e } else { 0xc000_00b7 };
/// The offset of the system call's number in the kernel's `seccomp_data`.
const OFFSET_OF_NUMBER: u32 = 0;
/// The offset of the program's architecture in the same structure.
const OFFSET_OF_ARCHITECTURE: u32 = 4;

/// Returns a seccomp program that stops a process at each watched call, and at every call of another architecture.
fn filter() -> Vec<sock_filter> {
    let instruction = |code: u32, k: u32, jt: u8, jf: u8| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset| instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset, 0, 0);
    let skip_next_if = |value| instruction(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, value, 1, 0);
    let skip_next_unless = |value| instruction(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, value, 0, 1);
    let answer = |action| instruction(libc::BPF_RET | libc::BPF_K, action, 0, 0);
    let stop = answer(libc::SECCOMP_RET_TRACE);

    let mut program = vec![load(OFFSET_OF_ARCHITECTURE), skip_next_if(ARCHITECTURE), stop, load(OFFSET_OF_NUMBER)];
    program.extend(WATCHED.iter().flat_map(|(number, _)| [skip_next_unless(*number as u32), stop]));
    program.push(answer(libc::SECCOMP_RET_ALLOW));
    program
}

/// Makes `command` ask to be traced, and install the filter, just before it starts its program.
fn ask_to_be_traced(command: &mut Command) {
    let filter = filter();
    let in_the_child = move || {
        let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
        let on = 1usize;
        let unused = 0usize;
        // SAFETY: `program` and its instructions outlive the call, which copies them.
        let is_traced = unsafe {
            libc::ptrace(libc::PTRACE_TRACEME, 0, unused, unused) == 0
                && libc::prctl(libc::PR_SET_NO_NEW_PRIVS, on, unused, unused, unused) == 0
                && libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER as usize, &program) == 0
        };
        if is_traced { Ok(()) } else { Err(io::Error::last_os_error()) }
    };
    // SAFETY: the closure neither allocates nor locks.
    unsafe { command.pre_exec(in_the_child) };
}

/// Returns the call that a stopped process is about to make, or `None` if it is a program of another architecture.
fn pending_call(process: pid_t) -> Option<SystemCall> {
    // SAFETY: all zeros is a valid set of registers, and the kernel writes no more than `iov_len` bytes to it.
    let registers = unsafe {
        let mut registers: libc::user_regs_struct = std::mem::zeroed();
        let size = size_of_val(&registers);
        let mut buffer = libc::iovec { iov_base: (&raw mut registers).cast(), iov_len: size };
        let status = libc::ptrace(libc::PTRACE_GETREGSET, process, libc::NT_PRSTATUS as usize, &raw mut buffer);
        (status == 0 && buffer.iov_len == size).then_some(registers)?
    };
    #[cfg(target_arch = "x86_64")]
    let call = SystemCall {
        process,
        number: registers.orig_rax as libc::c_long,
        arguments: [registers.rdi, registers.rsi, registers.rdx, registers.r10],
    };
    #[cfg(target_arch = "aarch64")]
    let call = SystemCall {
        process,
        number: registers.regs[8] as libc::c_long,
        arguments: [0, 1, 2, 3].map(|index| registers.regs[index]),
    };
    Some(call)
}

/// Waits until one of this thread's processes stops or ends, and returns its id and its status. Returns `None` when no
/// process is left.
fn wait() -> Option<(pid_t, c_int)> {
    let of_this_thread = WaitOptions::from_bits_retain((libc::__WALL | libc::__WNOTHREAD) as u32);
    let (process, status) = retry_on_intr(|| rustix::process::wait(of_this_thread)).ok()??;
    Some((process.as_raw_nonzero().get(), status.as_raw()))
}

/// Reports what a stopped process is doing. Returns the signal that it is to get as it goes on, where 0 is none.
fn on_stop(process: pid_t, status: c_int, report: &mut dyn FnMut(Event)) -> c_int {
    let ptrace_event = status >> 16;
    match (ptrace_event, libc::WSTOPSIG(status)) {
        (libc::PTRACE_EVENT_SECCOMP, _) => match pending_call(process).and_then(system_calls::paths) {
            Some(paths) => paths.into_iter().for_each(|(access, path)| report(Event::Path(access, path))),
            None => report(Event::Unseen),
        },
        (libc::PTRACE_EVENT_EXEC, _) => {
            let program = std::fs::read_link(format!("/proc/{process}/exe"));
            report(program.map_or(Event::Unseen, |path| Event::Path(Access::Execute, path)));
        }
        // Each new process begins with a stop that is only for its tracer.
        (0, signal) if signal != libc::SIGSTOP => return signal,
        _ => {}
    }
    0
}

/// Runs `command` to its end, and calls `report` for each event. It then kills whatever the command left running, which
/// could not go on without a tracer. An error means that the command was not started, as where the system forbids
/// tracing.
///
/// Call this on a thread of its own, since it waits for all of the thread's children.
pub fn run(command: &mut Command, report: &mut dyn FnMut(Event)) -> io::Result<ExitStatus> {
    ask_to_be_traced(command);
    let first = command.spawn()?.id() as pid_t;
    let mut running = HashSet::new();
    let mut outcome = None;
    // SAFETY: none of the calls below takes a pointer. An id is not reused before `wait` has reported its end.
    while let Some((process, status)) = wait() {
        if libc::WIFSTOPPED(status) {
            let signal = if running.insert(process) && process == first {
                unsafe { libc::ptrace(libc::PTRACE_SETOPTIONS, process, 0usize, OPTIONS as usize) };
                0
            } else {
                on_stop(process, status, report)
            };
            unsafe { libc::ptrace(libc::PTRACE_CONT, process, 0usize, signal as usize) };
        } else {
            running.remove(&process);
            outcome = outcome.or((process == first).then(|| ExitStatus::from_raw(status)));
        }
        if outcome.is_some() {
            let left_running = running.iter().copied().filter(|process| is_traced_here(*process));
            for process in left_running.filter_map(Pid::from_raw) {
                let _ = kill_process(process, Signal::KILL);
            }
        }
    }
    outcome.ok_or_else(|| io::Error::other("the command's end was not reported"))
}

/// Returns whether `process` is still traced by this thread. An id in the list of running processes can be stale: a
/// thread that calls `exec` takes over its process's id, and the end of its own id is never reported.
fn is_traced_here(process: pid_t) -> bool {
    let tracer = format!("TracerPid:\t{}", rustix::thread::gettid().as_raw_nonzero());
    std::fs::read_to_string(format!("/proc/{process}/status"))
        .is_ok_and(|status| status.lines().any(|line| line == tracer))
}
