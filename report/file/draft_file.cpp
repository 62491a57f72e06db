#include "report/file/draft_file.hpp"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>

namespace cudapool {
namespace {

// With an access list, the group's bits of a mode are only the most that the list may grant. A
// draft may also have inherited a list from its folder.
bool copy_access_list(const std::string& path, int draft) {
  constexpr const char* name = "system.posix_acl_access";
  std::string list(XATTR_SIZE_MAX, '\0');
  const ssize_t length = getxattr(path.c_str(), name, list.data(), list.size());
  if (length > 0) return fsetxattr(draft, name, list.data(), length, 0) == 0;
  return fremovexattr(draft, name) == 0 || errno == ENODATA || errno == ENOTSUP;
}

}  // namespace

bool names_a_stream(const std::string& path) {
  for (const char* start : {"/dev/std", "/dev/fd/", "/proc/"}) {
    if (path.starts_with(start)) return true;
  }
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
}

std::string with_links_followed(std::string path) {
  constexpr int most_links = 40;  // as in the kernel
  for (int links = 0; links < most_links && !names_a_stream(path); ++links) {
    // The kernel refuses a loop, and a stranger's link in a folder like /tmp.
    if (struct stat status{}; stat(path.c_str(), &status) != 0 && errno != ENOENT) break;
    std::string target(PATH_MAX, '\0');
    const ssize_t length = readlink(path.c_str(), target.data(), target.size());
    if (length <= 0) break;
    path.resize(target.front() == '/' ? 0 : path.rfind('/') + 1);
    path.append(target, 0, length);
  }
  return path;
}

int open_draft(const std::string& draft, const std::string& path) {
  constexpr mode_t as_umask_allows = 0666;
  const bool replaces = access(path.c_str(), F_OK) == 0;
  const int file = open(draft.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
                        replaces ? S_IRUSR | S_IWUSR : as_umask_allows);
  if (file >= 0 && replaces) copy_permissions(path, file);
  return file;
}

void copy_permissions(const std::string& path, int draft) {
  constexpr auto same_owner = static_cast<uid_t>(-1);
  struct stat old {};
  if (stat(path.c_str(), &old) != 0) return;
  // Only root can give a file away.
  const bool same_group =
      fchown(draft, old.st_uid, old.st_gid) == 0 || fchown(draft, same_owner, old.st_gid) == 0;
  mode_t mode = old.st_mode & ACCESSPERMS;
  // Another group gets no more than everyone does.
  if (!same_group || !copy_access_list(path, draft)) mode &= ~S_IRWXG | (mode << 3U);
  fchmod(draft, mode);
}

}  // namespace cudapool
