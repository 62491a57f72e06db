// Built against the installed files alone.
#include <dlfcn.h>
#include <stddef.h>

int main(void) { return dlopen("libcudapool.so", RTLD_NOW | RTLD_NOLOAD) == NULL; }
