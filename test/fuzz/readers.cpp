// libFuzzer targets for the trace readers: `fuzz_readers --parser=trace|rmm|torch CORPUS`.
// A reader may refuse its input, but what it does give must keep TraceReader's promises.
#include <cstdio>
#include <cstdlib>
#include <sstream>

#include "tools/replay/foreign/foreign.hpp"
#include "trace/own_reader.hpp"

namespace cudapool {
namespace {

using Opener = std::unique_ptr<TraceReader> (*)(const std::string& content);

const std::map<std::string, Opener> openers{
    {"--parser=trace",
     [](const std::string& content) {
       return read_own_trace(std::make_unique<std::stringbuf>(content));
     }},
    {"--parser=rmm",
     [](const std::string& content) {
       return open_rmm_log(std::make_unique<std::stringbuf>(content), content.size());
     }},
    {"--parser=torch",
     [](const std::string& content) {
       std::stringbuf input{content};
       return open_torch_snapshot(input, content.size());
     }},
};
Opener chosen_opener = nullptr;

void promise(bool kept) {
  if (!kept) std::abort();
}

void read_all(TraceReader& trace) {
  trace.look_ahead();
  std::map<std::uint32_t, Bytes> live;
  std::int64_t time_us = 0;
  for (Event event; trace.next(event); time_us = event.time_us) {
    promise(event.time_us >= time_us);
    promise(trace.share_read() >= 0 && trace.share_read() <= 1);
    if (event.action == Action::allocate) promise(live.emplace(event.block, event.bytes).second);
    if (event.action == Action::free || event.action == Action::drop) {
      const auto block = live.extract(event.block);
      promise(!block.empty() && block.mapped() == event.bytes);
    }
  }
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  for (int at = 1; at < *count; ++at) {
    const auto opener = openers.find((*arguments)[at]);
    if (opener != openers.end()) chosen_opener = opener->second;
  }
  if (chosen_opener != nullptr) return 0;
  std::fputs("name a target: --parser=trace, --parser=rmm or --parser=torch\n", stderr);
  std::exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  try {
    read_all(*chosen_opener({data, size}));
  } catch (const std::runtime_error& refusal) {
    promise(*refusal.what() != '\0');
  }
  return 0;
}

}  // namespace cudapool
