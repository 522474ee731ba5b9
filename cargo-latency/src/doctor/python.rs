//! The check of `cargo latency doctor` on the Python that Python models run in, which is the one on the `PATH`.

use std::process::Command;

use super::finding::{Finding, Status};
use super::machine::output;

/// This prints whether Python is new enough, and then a description. It imports no package, so that it is quick.
const DESCRIBE: &str = "\
import importlib.metadata as packages, platform, sys
torch = [it.version for it in packages.distributions(name='torch')]
print(sys.version_info >= (3, 9), 'Python', platform.python_version(), 'at', sys.executable, end=', ')
print('with PyTorch ' + torch[0] if torch else 'without PyTorch')";

pub fn examine() -> Finding {
    let describe = |name| output(Command::new(name).args(["-c", DESCRIBE]).current_dir("/"));
    let description = describe("python3").or_else(|| describe("python"));
    let status = match description.as_deref().and_then(|text| text.strip_prefix("True ")) {
        Some(fact) if fact.ends_with("without PyTorch") => {
            Status::note(fact, "activate the model's environment, unless it is a function that needs no PyTorch")
        }
        Some(fact) => Status::Good(fact.to_owned()),
        None => Status::problem("there is no Python 3.9 or later on the PATH", "activate the model's environment"),
    };
    status.about("python")
}
