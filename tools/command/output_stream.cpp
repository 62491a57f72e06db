#include "tools/command/output_stream.hpp"

#include <chrono>
#include <cstring>

#include "report/file/draft_file.hpp"
#include "report/file/open_file.hpp"

namespace cudapool {

OutputStream::OutputStream(std::string path)
    : path_{std::move(path)}, target_{with_links_followed(path_)} {
  if (!names_a_stream(target_)) begin_draft();
  if (draft_.empty()) file_.open(target_, std::ios::binary);
  if (draft_.empty() && !file_) fail();
}

void OutputStream::begin_draft() {
  // A rename would replace a file that is read-only.
  if (access(target_.c_str(), W_OK) != 0 && errno != ENOENT) fail();
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  const std::string draft = target_.substr(0, target_.rfind('/') + 1) + ".cudapool-" +
                            std::to_string(getpid()) + "-" + std::to_string(now) + ".tmp";
  // A folder that takes no new file may still hold one that can be written.
  if (!OpenFile{open_draft(draft, target_)}) {
    if (errno == EACCES || errno == EROFS) return;
    fail();
  }
  draft_ = draft;
  file_.open(draft_, std::ios::binary);
}

OutputStream::~OutputStream() {
  if (!draft_.empty()) unlink(draft_.c_str());
}

void OutputStream::commit() {
  file_.close();
  if (!file_ || (!draft_.empty() && rename(draft_.c_str(), target_.c_str()) != 0)) fail();
  draft_.clear();
}

void OutputStream::fail() const { throw std::runtime_error(path_ + ": " + std::strerror(errno)); }

}  // namespace cudapool
