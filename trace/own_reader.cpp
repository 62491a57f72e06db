#include "trace/own_reader.hpp"

#include "profile/findings/units.hpp"
#include "trace/cache_finder.hpp"
#include "trace/records.hpp"
#include "trace/texts.hpp"

namespace cudapool {
namespace {

using trace_format::AnyRecord;
using trace_format::Records;
using trace_format::Text;

// A trace is read from its first whole checkpoint, twice: first for what that checkpoint lists,
// then for the events, some of which other threads made while it was being written.
class OwnReader final : public TraceReader {
 public:
  explicit OwnReader(std::unique_ptr<std::streambuf> file)
      : file_{std::move(file)}, events_{*file_} {
    own_facts().format = "cudapool trace";
    own_facts().has_ticks = true;
    const bool found = find_checkpoint();
    if (!events_.starts_mid_run()) return;
    own_facts().process.partial = true;
    own_facts().notes.emplace_back(
        found ? "The oldest events went to keep within CUDAPOOL_TRACE_LIMIT. The trace starts with "
                "the blocks that were live then."
              : "The oldest events went to keep within CUDAPOOL_TRACE_LIMIT, and with them the "
                "blocks that were live then.");
  }

  [[nodiscard]] double share_read() const override { return events_.share_read(); }

  void look_ahead() override {
    CacheFinder finder;
    Records scan{*file_};
    for (AnyRecord record; scan.next(record);) {
      if (record.is_event) {
        finder.note(record.event);
      } else if (record.type == Text::site || record.type == Text::stack) {
        trace_format::learn_from(record.type, record.text, own_facts());
      }
    }
    finder.add_to(own_facts());
  }

 private:
  bool find_checkpoint() {
    Records scan = events_;
    for (AnyRecord record; scan.next(record);) {
      if (record.is_event) continue;
      trace_format::learn_from(record.type, record.text, own_facts());
      if (record.type == Text::begin_checkpoint) checkpoint_ = scan;
      if (record.type != Text::end_checkpoint || !checkpoint_) continue;
      events_ = *checkpoint_;
      if (const Bytes unlisted = trace_format::take_number(record.text); unlisted != 0) {
        own_facts().process.unlisted_bytes = unlisted;
        own_facts().notes.push_back("Left out: " + format_bytes(unlisted) +
                                    " in small blocks that were live then, too many to list. Up to "
                                    "that much more was live, and never freed.");
      }
      return true;
    }
    checkpoint_.reset();
    return false;
  }

  bool read(Event& event) override {
    AnyRecord record;
    while (checkpoint_ && checkpoint_->next(record)) {
      if (!record.is_event && record.type == Text::end_checkpoint) break;
      event = record.event;
      if (record.is_event && event.has(Event::inherited)) return true;
    }
    checkpoint_.reset();
    while (events_.next(record)) {
      if (record.is_event && !record.event.has(Event::inherited)) {
        event = record.event;
        return true;
      }
      if (record.is_event) continue;
      trace_format::learn_from(record.type, record.text, own_facts());
      if (record.type == Text::finish) own_facts().process.complete = true;
    }
    if (!facts().process.complete) {
      own_facts().process.partial = true;
      own_facts().notes.emplace_back(
          "The trace ends before the program did: it was killed, is still running, or filled the "
          "disk.");
    }
    return false;
  }

  std::unique_ptr<std::streambuf> file_;
  Records events_;
  std::optional<Records> checkpoint_;
};

}  // namespace

bool is_own_trace(std::string_view start) { return start.starts_with(trace_format::magic); }

std::unique_ptr<TraceReader> read_own_trace(std::unique_ptr<std::streambuf> file) {
  return std::make_unique<OwnReader>(std::move(file));
}

}  // namespace cudapool
