#pragma once

#include <cstdio>
#include <cstdlib>

// Ends the program, from any thread, if a runtime or driver call fails.
#define MUST(call)                                                                  \
  do {                                                                              \
    if (const int code = (call); code != 0) {                                       \
      std::fprintf(stderr, "%s:%d: %s gave %d\n", __FILE__, __LINE__, #call, code); \
      std::_Exit(1);                                                                \
    }                                                                               \
  } while (false)
