#include "tools/replay/foreign/snapshot_sites.hpp"

#include "profile/findings/site_names.hpp"
#include "profile/sites/fragments.hpp"
#include "profile/sites/python_code.hpp"

namespace cudapool {
namespace {

constexpr std::size_t most_frames_read = 512;
constexpr std::size_t most_frames_kept = 64;

// A stack keeps only its most telling kind of frame. The backward pass has no Python frames.
enum class Telling : std::uint8_t { plumbing, operation, python, framework, package, user };

Telling how_telling_python(std::string_view file) {
  // Windows takes either slash, even in one path.
  std::string path{file};
  std::ranges::replace(path, '\\', '/');
  constexpr std::array by_origin{Telling::user, Telling::package, Telling::framework,
                                 Telling::python};
  return by_origin[static_cast<std::size_t>(origin_of(path))];
}

Telling how_telling(std::string_view function, std::string_view file) {
  if (file.ends_with(".py") || file.ends_with(".pyw") ||
      (file.starts_with('<') && file != "<invalid>")) {
    return how_telling_python(file);
  }
  // The unwinder, the allocator, the dispatcher, and the makers of empty tensors.
  const Fragments plumbing{"torch::unwind::",
                           "torch::CapturedTraceback::",
                           "torch::cuda::(anonymous",
                           "c10::",
                           "at::_ops::",
                           "at::(anonymous",
                           "at::detail::",
                           "at::empty",
                           "at::native::empty"};
  // A template's name begins with its return type.
  const bool is_plumbing =
      starts_with_any(function, plumbing) || starts_with_any(bare_function(function), plumbing);
  return is_plumbing ? Telling::plumbing : Telling::operation;
}

}  // namespace

SiteId SnapshotSites::site_of(Pickle::Value record) {
  const Pickle::Value list = pickle_.member(record, "frames");
  if (pickle_.items(list).empty()) return SiteId::none;
  const auto [known, is_new] = by_list_.try_emplace(list.payload);
  if (is_new) known->second = intern(list);
  return known->second;
}

std::string_view SnapshotSites::text_of(Pickle::Value frame, const char* key) const {
  const std::string_view text = pickle_.text(pickle_.member(frame, key));
  return text == "??" ? "" : text.substr(0, 1_KiB);
}

std::vector<Pickle::Value> SnapshotSites::telling_frames(Pickle::Value list) const {
  auto all = pickle_.items(list);
  all = all.first(std::min(all.size(), most_frames_read));
  std::vector<Pickle::Value> frames;
  Telling best = Telling::plumbing;
  for (const Pickle::Value frame : all) {
    const std::string_view function = text_of(frame, "name");
    const std::string_view file = text_of(frame, "filename");
    if (function.empty() && file.empty()) continue;
    const Telling telling = how_telling(function, file);
    if (telling > best) frames.clear();
    best = std::max(best, telling);
    if (telling == best && frames.size() < most_frames_kept) frames.push_back(frame);
  }
  return frames;
}

SiteId SnapshotSites::intern(Pickle::Value list) {
  std::vector<Frame> frames;
  std::string key;
  for (const Pickle::Value record : telling_frames(list)) {
    Frame& frame = frames.emplace_back();
    frame.function = text_of(record, "name");
    frame.file = text_of(record, "filename");
    const std::uint64_t line = Pickle::count(pickle_.member(record, "line")).value_or(0);
    frame.line = static_cast<int>(std::min<std::uint64_t>(line, INT32_MAX));
    key.append(frame.function).append(1, '\0').append(frame.file).append(1, '\0');
    key.append(std::to_string(frame.line)).append(1, '\0');
  }
  text_read_.spend(key.size());
  const auto next = static_cast<SiteId>(by_content_.size() + 1);
  const auto [known, is_new] = by_content_.try_emplace(key, next);
  if (is_new) {
    text_kept_.spend(key.size() + frames.size() * sizeof(Frame));
    facts_.sites[next].frames = std::move(frames);
  }
  return known->second;
}

}  // namespace cudapool
