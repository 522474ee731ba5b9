// No exception crosses into Rust: each entry point runs `guarded`, and Rust then asks `lb_error`.
#include <c10/util/Exception.h>

#include <string>

namespace {

thread_local std::string last_error;
thread_local bool failed = false;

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

// Valid until the next string is lent.
const char* lend(std::string text) {
  thread_local std::string lent;
  lent = std::move(text);
  return lent.c_str();
}

}  // namespace

extern "C" const char* lb_error() {
  return std::exchange(failed, false) ? last_error.c_str() : nullptr;
}
