#include "shim/python/interpreter.hpp"

#include <atomic>

#include "allocator/base/spin_lock.hpp"
#include "shim/platform/dynamic_section.hpp"

// Bound as this library is loaded, and so only to an interpreter that stays as long as it does.
extern "C" [[gnu::weak]] cudapool::python::Pointer PyGILState_GetThisThreadState();

namespace cudapool {
namespace python {
namespace {

constexpr int before_3_10 = 9;

struct Interpreter {
  int minor = 0;
  const Layout* layout = nullptr;  // null if it isn't known
  std::byte* code_type = nullptr;
  // Each of these reads one variable, or one thread-specific one.
  Pointer (*thread_state)() = nullptr;
  int (*is_ending)() = nullptr;
};

// Py_GetVersion writes to a buffer that it shares, so the version is told by what is exported.
int minor_version_of(const dl_phdr_info& module) {
  if (const void* version = export_of(module, "Py_Version"); version != nullptr) {
    return static_cast<int>(*static_cast<const unsigned long*>(version) >> 16U & 0xffU);
  }
  return export_of(module, "Py_NewRef") != nullptr ? 10 : before_3_10;
}

// Called for each module, the program first. It stops at the first interpreter.
bool look_for_interpreter(const dl_phdr_info& module, Interpreter& found) {
  void* thread_state = export_of(module, "PyGILState_GetThisThreadState");
  // A program that names the type has the copy of it that is used.
  if (found.code_type == nullptr) {
    found.code_type = static_cast<std::byte*>(export_of(module, "PyCode_Type"));
  }
  if (thread_state == nullptr || found.code_type == nullptr) return false;

  void* is_ending = export_of(module, "Py_IsFinalizing");
  if (is_ending == nullptr) is_ending = export_of(module, "_Py_IsFinalizing");
  found.thread_state = reinterpret_cast<Pointer (*)()>(thread_state);
  found.is_ending = reinterpret_cast<int (*)()>(is_ending);
  found.minor = minor_version_of(module);
  const bool is_debug_build = export_of(module, "_Py_NegativeRefcount") != nullptr;
  if (!is_debug_build && is_ending != nullptr) {
    found.layout = layout_of(found.minor, static_cast<Pointer>(export_of(module, "_PyRuntime")));
  }
  return true;
}

constinit std::atomic<const Interpreter*> permanent_interpreter{nullptr};
constinit std::atomic<int> unknown_minor{0};

// Follows the loader until an interpreter is found that can't go away.
class InterpreterSearch {
 public:
  // From a callback of any_module. Null unless there is one whose functions may be called.
  const Interpreter* current(const dl_phdr_info& first) noexcept {
    const Guard guard{lock_};
    if (permanent_interpreter.load() != nullptr) return &found_;
    if (const auto changes = first.dlpi_adds + first.dlpi_subs; changes != changes_) {
      const Pointer earlier = found_.code_type;
      found_ = {};
      any_module([&found = found_](const dl_phdr_info& module) {
        return look_for_interpreter(module, found);
      });
      has_started_ = has_started_ && found_.code_type == earlier;
      changes_ = changes;
    }
    if (found_.thread_state == nullptr) return nullptr;
    if (found_.thread_state == &PyGILState_GetThisThreadState) {
      permanent_interpreter.store(&found_);
      return &found_;
    }
    // The loader lists a module before it has relocated it. One that has run is past that, but in
    // an unknown one that can't be seen.
    if (found_.layout == nullptr) found_.is_ending = nullptr;
    has_started_ = has_started_ || found_.layout == nullptr ||
                   is_ready(found_.code_type + found_.layout->header);
    return has_started_ ? &found_ : nullptr;
  }

 private:
  static bool is_ready(Pointer type) {
    constexpr unsigned long ready_flag = 1UL << 12U;
    return (field<unsigned long>(type, type_flags) & ready_flag) != 0;
  }

  SpinLock lock_;
  unsigned long long changes_ GUARDED_BY(lock_) = 0;
  bool has_started_ GUARDED_BY(lock_) = false;
  Interpreter found_;
};
constinit InterpreterSearch interpreter_search;

// Calls `use` with the interpreter, if there is one. One that came by dlopen is used under the
// loader's lock, so that no other thread unloads it meanwhile.
template <typename Use>
void with_interpreter(Use use) noexcept {
  if (const Interpreter* found = permanent_interpreter.load(); found != nullptr) return use(*found);
  const HeldLock loaders;
  any_module([&](const dl_phdr_info& first) {
    if (const Interpreter* found = interpreter_search.current(first)) use(*found);
    return true;
  });
}

// An interpreter that ends frees the states of its other threads while they run, though not their
// frames. So what is read from a state counts only if the end had still not begun afterwards.
Thread thread_of(const Interpreter& interpreter, Pointer state) {
  const Layout& layout = *interpreter.layout;
  const auto is_ending = interpreter.is_ending;
  if (state == nullptr) return {};
  Thread thread{&layout, nullptr, nullptr, interpreter.code_type, is_ending};
  if (layout.thread.c_frame != 0) thread.c_frame = field(state, layout.thread.c_frame);
  if (layout.thread.frame != 0) {
    thread.frame = field(state, layout.thread.frame);
  } else if (thread.c_frame != nullptr && is_ending() == 0) {
    thread.frame = field(thread.c_frame, layout.c_frame.frame);
  }
  return is_ending() == 0 ? thread : Thread{};
}

}  // namespace

[[gnu::hot, gnu::flatten]] Thread this_thread() noexcept {
  Thread thread;
  with_interpreter([&](const Interpreter& interpreter) {
    if (interpreter.layout != nullptr) {
      if (interpreter.is_ending() == 0) thread = thread_of(interpreter, interpreter.thread_state());
    } else if (unknown_minor.load() == 0) {
      unknown_minor.store(interpreter.minor);
    }
  });
  return thread;
}

Thread thread_of_state(Pointer state) noexcept {
  const Interpreter* interpreter = permanent_interpreter.load();
  return interpreter != nullptr && interpreter->layout != nullptr ? thread_of(*interpreter, state)
                                                                  : Thread{};
}

std::string unknown_interpreter_note() {
  const int minor = unknown_minor.load();
  if (minor == 0) return "";
  const std::string version = minor == before_3_10 ? "3.9 or older" : "3." + std::to_string(minor);
  return "No Python lines from this Python " + version +
         ": they need CPython 3.10 to 3.15, or a free-threaded 3.13 or 3.14, and no debug build.";
}

}  // namespace python

bool python_is_loaded() noexcept {
  python::this_thread();
  return python::permanent_interpreter.load() != nullptr;
}

[[gnu::hot, gnu::flatten]] bool python_is_ending() noexcept {
  bool is_ending = false;
  python::with_interpreter([&](const python::Interpreter& interpreter) {
    is_ending = interpreter.is_ending != nullptr && interpreter.is_ending() != 0;
  });
  return is_ending;
}

}  // namespace cudapool
