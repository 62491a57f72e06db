#include "shim/observe/pytorch.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/prctl.h>
#include <unistd.h>
#include <unwind.h>

#include <array>
#include <cstring>
#include <span>

#include "profile/frameworks/traits.hpp"
#include "shim/observe/errand.hpp"
#include "shim/python/interpreter.hpp"

namespace cudapool::pytorch {
namespace {

// Older versions give the thread no name.
bool runs_the_autograd_engine() {
  const auto visit = [](_Unwind_Context* context, void* found) {
    Dl_info symbol{};
    const auto* address = reinterpret_cast<const void*>(_Unwind_GetIP(context));
    *static_cast<bool*>(found) =
        dladdr(address, &symbol) != 0 && symbol.dli_sname != nullptr &&
        std::strstr(symbol.dli_sname, "8autograd6Engine11thread_init") != nullptr;
    return *static_cast<bool*>(found) ? _URC_END_OF_STACK : _URC_NO_REASON;
  };
  bool found = false;
  _Unwind_Backtrace(visit, &found);
  return found;
}

}  // namespace

void look_for_allocator() noexcept {
  if (allocator_code.size.load() != 0) return;
  const auto visit = [](dl_phdr_info* module, std::size_t, void*) {
    if (module->dlpi_name == nullptr || std::strstr(module->dlpi_name, "libc10_cuda") == nullptr)
      return 0;
    for (const auto& segment : std::span{module->dlpi_phdr, module->dlpi_phnum}) {
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
      allocator_code.begin.store(module->dlpi_addr + segment.p_vaddr);
      allocator_code.size.store(segment.p_memsz);
    }
    return 1;
  };
  dl_iterate_phdr(visit, nullptr);
}

bool has_cache() noexcept {
  enum class Answer { unknown, yes, no };
  static constinit std::atomic<Answer> answer{Answer::unknown};
  if (answer.load() == Answer::unknown)
    answer.store(pytorch_caches(environ) ? Answer::yes : Answer::no);
  return answer.load() == Answer::yes;
}

// dladdr waits for another thread's dlopen, which may be waiting for PyTorch's allocator. So the
// stack is read only on a thread that has no Python of its own, and by its first tensor.
[[gnu::hot]] bool is_backward_thread() noexcept {
  enum class Answer { unknown, yes, no };
  [[gnu::tls_model("initial-exec")]] static constinit thread_local Answer answer = Answer::unknown;
  if (answer != Answer::unknown) [[likely]] {
    return answer == Answer::yes;
  }
  answer = Answer::no;
  run_errand([] {
    std::array<char, 16> name{};
    prctl(PR_GET_NAME, name.data());
    if (std::string_view{name.data()}.starts_with("pt_autograd") ||
        (python::this_thread().frame == nullptr && runs_the_autograd_engine())) {
      answer = Answer::yes;
    }
  });
  return answer == Answer::yes;
}

}  // namespace cudapool::pytorch
