// Built with ASan. With an argument it overruns a block, which ASan must still catch.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  (void)argv;
  char* volatile block = malloc(4);
  if (argc > 1) block[4] = 1;
  free(block);
  printf("puts is %s\n", dlsym(RTLD_NEXT, "puts") != NULL ? "found" : "lost");
  return 3;
}
