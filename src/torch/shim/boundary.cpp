// Passes errors and strings from the shim to Rust. A C++ exception must not unwind into Rust, so each entry point that
// can throw runs its body in `guarded`, which keeps the message. Rust then fetches that with `lb_error` after the call.
// The Rust side is src/torch/ffi.rs.
#include <c10/util/Exception.h>

#include <string>

namespace {

thread_local std::string last_error;
thread_local bool failed = false;

// Returns what `body` returns. If it throws, this keeps the message and returns a default value, such as null.
template <typename Body>
auto guarded(Body&& body) noexcept -> decltype(body()) {
  try {
    return body();
  } catch (const c10::Error& error) {
    last_error = error.what_without_backtrace();
  } catch (const std::exception& error) {
    last_error = error.what();
  } catch (...) {
    last_error = "an exception of unknown type";
  }
  failed = true;
  return decltype(body())();
}

// Returns a pointer that Rust can copy the text from. It is valid until this thread lends the next string.
const char* lend(std::string text) {
  thread_local std::string lent;
  lent = std::move(text);
  return lent.c_str();
}

}  // namespace

// Returns the message of the last exception on this thread and clears it, or returns null if there was none.
extern "C" const char* lb_error() {
  return std::exchange(failed, false) ? last_error.c_str() : nullptr;
}
