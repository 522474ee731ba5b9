//! Implements [`layer`], with which users mark the layers of a routine or of a model that is written in Rust.
//!
//! During an instrumented run, entering or leaving a layer passes a numbered mark to the back end's tape (see `marks`),
//! and `describe_mark` later says which layer a number stands for. At any other time `layer` does next to nothing, so
//! the calls can stay in production code. The state is per thread, and only the thread that the harness called is
//! timed.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::marker::PhantomData;
use std::panic::Location;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use super::marks::{Mark, RecordMark};
use crate::model::SourceLine;
use crate::util::display::abridged;

/// The index of the scope that stands for the whole model.
const ROOT: usize = 0;

/// The file and the line at which Rust code marks a layer.
pub type Place = (&'static str, u32);

/// A layer that has been entered at least once on this thread.
#[derive(Default)]
struct LayerScope {
    name: String,
    /// The names of the layers around it and its own, joined by dots.
    path: String,
    /// The index of the scope around it, which is always lower than its own.
    parent: usize,
    /// The place at which it was first entered.
    place: Option<Place>,
    /// The scope that was entered next after this one, the last time. It is the first guess for the next time.
    followed_by: usize,
    children: BTreeMap<String, usize>,
    /// Whether it has ever been ended by the end of a layer around it, while its own guard was still alive.
    cut_short: bool,
}

/// The state of a thread during an instrumented run.
#[derive(Clone, Copy)]
struct Running {
    /// The index of the innermost scope that is open.
    scope: usize,
    record_mark: RecordMark,
}

thread_local! {
    /// This is `None` except during an instrumented run.
    static CURRENT: Cell<Option<Running>> = const { Cell::new(None) };
    static LAST_ENTERED: Cell<usize> = const { Cell::new(ROOT) };
    /// Every layer that this thread has entered. A scope is known by its index here.
    static SCOPES: RefCell<Vec<LayerScope>> = RefCell::new(vec![LayerScope::default()]);
}

/// Whether `with_warnings` is collecting `UNTIMED_LAYERS`.
static WATCHING_OTHER_THREADS: AtomicBool = AtomicBool::new(false);
/// The layers that were entered on a thread which is not being timed.
static UNTIMED_LAYERS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Returns the mark that is passed when a scope is entered.
fn entry_mark(scope: usize) -> usize {
    2 * scope + 1
}

/// Returns the mark that is passed when a scope resumes, because a layer within it has ended.
fn resume_mark(scope: usize) -> usize {
    2 * scope
}

/// Marks the rest of the enclosing scope as a layer of a routine, or of a model written in Rust.
///
/// Names nest: `layer("fc")` within `layer("head")` is `head.fc`. In a tch model, the layer's
/// parameters are the variables under the same path. Outside a measurement, and on any thread but
/// the one that the harness called, this only reads two flags.
///
/// ```
/// fn tokenize(text: &str) -> Vec<&str> {
///     let _layer = latency_budget::layer("tokenize");
///     text.split(' ').collect()
/// }
/// ```
#[inline]
#[track_caller]
pub fn layer(name: &str) -> LayerGuard {
    let caller = Location::caller();
    layer_at(name, || Some((caller.file(), caller.line())))
}

/// Does what [`layer`] does, for a layer that is marked at `place`.
#[inline]
pub fn layer_at(name: &str, place: impl FnOnce() -> Option<Place>) -> LayerGuard {
    let scope = match CURRENT.get() {
        Some(running) => Some(enter(running, name, place())),
        None if WATCHING_OTHER_THREADS.load(Ordering::Relaxed) => {
            if let Ok(mut untimed) = UNTIMED_LAYERS.lock() {
                untimed.insert(name.to_owned());
            }
            None
        }
        None => None,
    };
    LayerGuard { scope, on_one_thread: PhantomData }
}

/// Ends the [`layer`] that returned it when dropped.
#[must_use = "the layer ends when the guard is dropped"]
#[derive(Debug)]
pub struct LayerGuard {
    /// This is `None` for a layer that was entered outside an instrumented run.
    scope: Option<usize>,
    /// This keeps the guard from being sent to another thread.
    on_one_thread: PhantomData<*const ()>,
}

impl Drop for LayerGuard {
    #[inline]
    fn drop(&mut self) {
        if let (Some(scope), Some(running)) = (self.scope, CURRENT.get()) {
            leave(running, scope);
        }
    }
}

/// Opens the layer `name` within the running scope, and returns its index.
fn enter(running: Running, name: &str, place: Option<Place>) -> usize {
    let parent = running.scope;
    let scope = SCOPES.with_borrow_mut(|scopes| {
        // Runs repeat their layers in one order, and a look-up in a cold map costs more than the clock.
        let previous = LAST_ENTERED.get();
        let expected = scopes[previous].followed_by;
        if expected == ROOT || scopes[expected].parent != parent || scopes[expected].name != name {
            scopes[previous].followed_by = find_or_add(scopes, parent, name, place);
        }
        scopes[previous].followed_by
    });
    LAST_ENTERED.set(scope);
    CURRENT.set(Some(Running { scope, ..running }));
    (running.record_mark)(entry_mark(scope));
    scope
}

#[cold]
fn find_or_add(scopes: &mut Vec<LayerScope>, parent: usize, name: &str, place: Option<Place>) -> usize {
    scopes[parent].children.get(name).copied().unwrap_or_else(|| {
        let path = if parent == ROOT { name.to_owned() } else { format!("{}.{name}", scopes[parent].path) };
        let scope = scopes.len();
        scopes.push(LayerScope { name: name.to_owned(), path, parent, place, ..LayerScope::default() });
        scopes[parent].children.insert(name.to_owned(), scope);
        scope
    })
}

/// Ends `scope`, and any layers that are still open within it. Guards can be dropped in any order, so the scope may
/// already have ended with a layer around it, in which case nothing happens.
fn leave(running: Running, scope: usize) {
    let innermost = running.scope;
    let parent = SCOPES.with_borrow_mut(|scopes| {
        let mut ancestor = innermost;
        while ancestor > scope {
            ancestor = scopes[ancestor].parent;
        }
        let is_open = ancestor == scope;
        scopes[innermost].cut_short |= is_open && innermost != scope;
        is_open.then_some(scopes[scope].parent)
    });
    if let Some(parent) = parent {
        CURRENT.set(Some(Running { scope: parent, ..running }));
        (running.record_mark)(resume_mark(parent));
    }
}

/// Returns the meaning of a mark that a layer on this thread has passed.
pub fn describe_mark(mark: usize) -> Mark {
    let index = mark / 2;
    SCOPES.with_borrow(|scopes| {
        let scope = &scopes[index];
        Mark {
            owner: scope.path.clone(),
            entered: if mark == entry_mark(index) { vec![scope.path.clone()] } else { Vec::new() },
            source: scope.place.map(|(file, line)| SourceLine::new(file, line)),
        }
    })
}

/// Runs `body` as an instrumented run, in which its layers pass their marks to `record_mark`. The caller must catch any
/// panic within `body`, or the thread would stay instrumented.
pub fn marking<T>(record_mark: RecordMark, body: impl FnOnce() -> T) -> T {
    CURRENT.set(Some(Running { scope: ROOT, record_mark }));
    let result = body();
    CURRENT.set(None);
    result
}

/// Runs `body`, and also returns warnings about layers whose time is credited to another layer. Those are the layers on
/// other threads, and the layers that ended before their guards were dropped.
pub fn with_warnings<T>(body: impl FnOnce() -> T) -> (T, Vec<String>) {
    WATCHING_OTHER_THREADS.store(true, Ordering::Relaxed);
    let result = body();
    WATCHING_OTHER_THREADS.store(false, Ordering::Relaxed);
    let untimed = UNTIMED_LAYERS.lock().map(|mut untimed| std::mem::take(&mut *untimed)).unwrap_or_default();
    let on_other_threads = (!untimed.is_empty()).then(|| {
        format!(
            "layers on other threads are not timed ({}); their time goes to the layer that waits for them",
            abridged(untimed)
        )
    });
    let cut_short: BTreeSet<String> = SCOPES
        .with_borrow(|scopes| scopes.iter().filter(|scope| scope.cut_short).map(|scope| scope.path.clone()).collect());
    let ended_early = (!cut_short.is_empty()).then(|| {
        format!(
            "layers ended early, with the one around them ({}); drop a stage's guard before making the next",
            abridged(cut_short)
        )
    });
    (result, on_other_threads.into_iter().chain(ended_early).collect())
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// Returns the layer that has the time after each mark that `body` passes.
    pub fn owners(body: impl FnOnce()) -> Vec<String> {
        thread_local!(static PASSED: RefCell<Vec<usize>> = RefCell::default());
        marking(|mark| PASSED.with_borrow_mut(|passed| passed.push(mark)), body);
        PASSED.take().into_iter().map(|mark| describe_mark(mark).owner).collect()
    }

    /// Returns the lines that mark the layers which `body` enters.
    pub fn sources(body: impl FnOnce()) -> Vec<SourceLine> {
        thread_local!(static PASSED: RefCell<Vec<usize>> = RefCell::default());
        marking(|mark| PASSED.with_borrow_mut(|passed| passed.push(mark)), body);
        PASSED.take().into_iter().filter_map(|mark| describe_mark(mark).source).collect()
    }

    #[test]
    fn a_layer_knows_the_line_that_marked_it() {
        assert_eq!(sources(|| drop(layer("here"))), [SourceLine::new(file!(), line!())]);
    }

    #[test]
    fn layers_nest_and_end_once_in_whatever_order_their_guards_are_dropped() {
        let nested = || {
            let _outer = layer("a");
            let _inner = layer("b");
        };
        assert_eq!(owners(nested), ["a", "a.b", "a", ""]);
        let outer_first = || {
            drop((layer("a"), layer("b")));
            let _next = layer("c");
        };
        assert_eq!(owners(outer_first), ["a", "a.b", "", "c", ""]);
        let same_name_elsewhere = || {
            drop(layer("a"));
            let _top = layer("b");
        };
        assert_eq!(owners(same_name_elsewhere), ["a", "", "b", ""]);
    }

    #[test]
    fn a_guard_that_replaces_another_is_warned_of() {
        let warnings = |body: fn()| with_warnings(|| owners(body)).1.join("\n");
        assert!(!warnings(|| (0..2).for_each(|_| drop(layer("a")))).contains("ended early"));
        let replaced = || {
            let mut _stage = layer("tokenize");
            _stage = layer("model");
        };
        assert!(warnings(replaced).contains("ended early, with the one around them (tokenize.model)"));
    }
}
