#include "trace/records.hpp"

#include <algorithm>
#include <ios>

namespace cudapool::trace_format {

Records::Records(std::streambuf& file) : file_{&file} {
  const auto size = static_cast<Bytes>(
      std::max<std::streamoff>(file.pubseekoff(0, std::ios::end, std::ios::in), 0));
  if (size < header_bytes) throw std::runtime_error("the trace ends inside its header");
  slots_ = (size - header_bytes) / segment_bytes + 1;
  // Once the ring has come round, the oldest segment is the first that is older than slot 0.
  const std::uint64_t at_start = sequence_of(read_at(0, header_bytes));
  first_sequence_ = at_start;
  for (std::uint64_t slot = 1; at_start != 0 && slot < slots_; ++slot) {
    const std::uint64_t sequence = sequence_of(read_at(slot, header_bytes));
    if (sequence > at_start) continue;
    first_sequence_ = sequence;
    slot_ = slot;
    break;
  }
}

std::string Records::read_at(std::uint64_t slot, Bytes bytes) const {
  std::string data(bytes, '\0');
  file_->pubseekpos(static_cast<std::streamoff>(slot * segment_bytes), std::ios::in);
  data.resize(file_->sgetn(data.data(), static_cast<std::streamsize>(bytes)));
  return data;
}

bool Records::load_segment() {
  if (loaded_ == slots_) return false;
  if (loaded_ != 0) slot_ = (slot_ + 1) % slots_;
  segment_ = read_at(slot_, segment_bytes);
  offset_ = 0;
  const std::uint64_t expected = first_sequence_ + loaded_++;
  // A machine that lost power may have kept the file's new size, and not its new bytes.
  if (loaded_ == slots_ && segment_.find_first_not_of('\0') == std::string::npos) return false;
  if (sequence_of(segment_) != expected) {
    throw Damaged{"a segment is missing, or the program is still writing over the oldest"};
  }
  offset_ = header_bytes;
  coder_ = {};
  return true;
}

void Records::decode(AnyRecord& record) {
  std::string_view in = std::string_view{segment_}.substr(offset_ + 1);
  const auto type = static_cast<std::uint8_t>(segment_[offset_]);
  record.is_event = type < static_cast<std::uint8_t>(Text::process);
  if (record.is_event) {
    record.event = coder_.decode(static_cast<Action>(type), in);
  } else {
    record.type = static_cast<Text>(type);
    record.text = take_string(in);
  }
  offset_ = segment_.size() - in.size();
}

bool Records::next(AnyRecord& record) try {
  while (offset_ >= segment_.size() || segment_[offset_] == '\0') {
    if (!load_segment()) return false;
  }
  decode(record);
  return true;
} catch (const Damaged& damage) {
  const bool file_ends = loaded_ == slots_ && segment_.size() < segment_bytes;
  if (file_ends && dynamic_cast<const CutShort*>(&damage) != nullptr) return false;
  throw std::runtime_error("the trace is damaged at byte " +
                           std::to_string(slot_ * segment_bytes + offset_) + ": " + damage.what());
}

double Records::share_read() const {
  return static_cast<double>(loaded_) / static_cast<double>(slots_);
}

}  // namespace cudapool::trace_format
