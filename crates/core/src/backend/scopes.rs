//! The layers that users' Rust code marks.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::marker::PhantomData;
use std::panic::Location;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use super::marks::{Mark, PassMark};
use crate::model::SourceLine;
use crate::util::display::abridged;

const ROOT: usize = 0;

/// A file and a line.
pub type Place = (&'static str, u32);

/// A layer that has been entered at least once. Scope `n` resumes at mark `2n`, and is entered at `2n + 1`.
#[derive(Default)]
struct LayerScope {
    name: String,
    path: String,
    parent: usize,
    /// Where it was first entered.
    place: Option<Place>,
    /// The scope that was entered next, the last time.
    followed_by: usize,
    children: BTreeMap<String, usize>,
    /// Whether it has ended with a layer around it, while its own guard lived.
    cut_short: bool,
}

thread_local! {
    /// During an instrumented run, the scope that is running and where its marks go.
    static CURRENT: Cell<Option<(usize, PassMark)>> = const { Cell::new(None) };
    static LAST_ENTERED: Cell<usize> = const { Cell::new(ROOT) };
    static SCOPES: RefCell<Vec<LayerScope>> = RefCell::new(vec![LayerScope::default()]);
}

static LOOKING_FOR_STRAYS: AtomicBool = AtomicBool::new(false);
/// The layers that were entered on a thread which is not being timed.
static STRAYS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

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

#[inline]
pub fn layer_at(name: &str, place: impl FnOnce() -> Option<Place>) -> LayerGuard {
    let scope = match CURRENT.get() {
        Some((parent, pass)) => Some(enter(parent, name, place(), pass)),
        None if LOOKING_FOR_STRAYS.load(Ordering::Relaxed) => {
            STRAYS.lock().into_iter().for_each(|mut strays| _ = strays.insert(name.to_owned()));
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
    scope: Option<usize>,
    on_one_thread: PhantomData<*const ()>,
}

impl Drop for LayerGuard {
    #[inline]
    fn drop(&mut self) {
        if let (Some(scope), Some((current, pass))) = (self.scope, CURRENT.get()) {
            leave(scope, current, pass);
        }
    }
}

fn enter(parent: usize, name: &str, place: Option<Place>, pass: PassMark) -> usize {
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
    CURRENT.set(Some((scope, pass)));
    pass(2 * scope + 1);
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

/// Guards can be dropped in any order. A layer ends with those around it, and only once.
fn leave(scope: usize, current: usize, pass: PassMark) {
    let parent = SCOPES.with_borrow_mut(|scopes| {
        let mut open = current;
        while open > scope {
            open = scopes[open].parent;
        }
        scopes[current].cut_short |= open == scope && current != scope;
        (open == scope).then_some(scopes[scope].parent)
    });
    if let Some(parent) = parent {
        CURRENT.set(Some((parent, pass)));
        pass(2 * parent);
    }
}

pub fn describe_mark(mark: usize) -> Mark {
    let (owner, place) = SCOPES.with_borrow(|scopes| (scopes[mark / 2].path.clone(), scopes[mark / 2].place));
    let source = place.map(|(file, line)| SourceLine::new(file, line));
    Mark { entered: if mark % 2 == 1 { vec![owner.clone()] } else { Vec::new() }, owner, source }
}

/// Runs `body` with the marks of its layers going to `pass`. It must not unwind.
pub fn marking<T>(pass: PassMark, body: impl FnOnce() -> T) -> T {
    CURRENT.set(Some((ROOT, pass)));
    let result = body();
    CURRENT.set(None);
    result
}

/// Runs `body`, and warns of the layers whose time went to another.
pub fn with_warnings<T>(body: impl FnOnce() -> T) -> (T, Vec<String>) {
    LOOKING_FOR_STRAYS.store(true, Ordering::Relaxed);
    let result = body();
    LOOKING_FOR_STRAYS.store(false, Ordering::Relaxed);
    let strays = STRAYS.lock().map(|mut strays| std::mem::take(&mut *strays)).unwrap_or_default();
    let on_other_threads = (!strays.is_empty()).then(|| {
        format!(
            "layers on other threads are not timed ({}); their time goes to the layer that waits for them",
            abridged(strays)
        )
    });
    let cut_short: BTreeSet<String> =
        SCOPES.with_borrow(|scopes| scopes.iter().filter(|it| it.cut_short).map(|it| it.path.clone()).collect());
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

    /// The layer that has the time after each mark that `body` passes.
    pub fn owners(body: impl FnOnce()) -> Vec<String> {
        thread_local!(static PASSED: RefCell<Vec<usize>> = RefCell::default());
        marking(|mark| PASSED.with_borrow_mut(|passed| passed.push(mark)), body);
        PASSED.take().into_iter().map(|mark| describe_mark(mark).owner).collect()
    }

    /// Where the layers that `body` enters are marked.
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
