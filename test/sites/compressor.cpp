#include "test/gpu/programs/compressor.cu"
