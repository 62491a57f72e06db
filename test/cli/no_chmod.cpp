// Preloaded, it makes every change of a file's mode do nothing.
#include <sys/types.h>

extern "C" int fchmod(int /*file*/, mode_t /*mode*/) { return 0; }
extern "C" int chmod(const char* /*path*/, mode_t /*mode*/) { return 0; }
