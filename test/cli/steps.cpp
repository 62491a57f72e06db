// An ordinary CUDA program that does what its arguments say, in order: "keep=4 say=ready wait".
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

namespace {

void must(bool succeeded) {
  if (!succeeded) std::exit(90);
}

int number(const char* text) { return static_cast<int>(std::strtol(text, nullptr, 10)); }

void* allocate(int mebibytes) {
  void* block = nullptr;
  must(cudaMalloc(&block, static_cast<std::size_t>(mebibytes) << 20U) == cudaSuccess);
  return block;
}

void churn(int rounds) {
  for (int round = 0; round < rounds; ++round) must(cudaFree(allocate(1)) == cudaSuccess);
}

void keep_small(int blocks) {
  for (void* block = nullptr; blocks > 0; --blocks) must(cudaMalloc(&block, 4096) == cudaSuccess);
}

void leak(int rounds) {
  for (int round = 0; round < rounds; ++round) {
    churn(1);
    allocate(4);
  }
}

// Loaded by name, so that building the tests needs no MPI headers.
void* mpi_call(const char* name) {
  void* library = dlopen("libmpi.so.40", RTLD_NOW | RTLD_GLOBAL);
  must(library != nullptr);
  return dlsym(library, name);
}

int rank() {
  const char* text = std::getenv("OMPI_COMM_WORLD_RANK");
  return text != nullptr ? number(text) : 0;
}

void vfork_a_child_that_exits() {
  const pid_t child = vfork();  // NOLINT(bugprone-unsafe-functions): it is what is being tested
  if (child == 0) _exit(0);
  must(waitpid(child, nullptr, 0) == child);
}

// Each takes what follows its = sign.
const std::map<std::string, void (*)(const char*)> steps{
    {"keep", [](const char* size) { allocate(number(size)); }},
    {"keep-by-rank", [](const char* size) { allocate(number(size) * (rank() + 1)); }},
    {"gpu-by-rank", [](const char* gpus) { must(cudaSetDevice(rank() % number(gpus)) == 0); }},
    {"churn", [](const char* rounds) { churn(number(rounds)); }},
    {"keep-small", [](const char* blocks) { keep_small(number(blocks)); }},
    {"leak", [](const char* rounds) { leak(number(rounds)); }},
    {"stream",
     [](const char*) {
       cudaStream_t stream = nullptr;
       must(cudaStreamCreate(&stream) == cudaSuccess && cudaStreamDestroy(stream) == cudaSuccess);
     }},
    {"say", [](const char* text) { must(std::puts(text) >= 0 && std::fflush(stdout) == 0); }},
    {"wait", [](const char*) { std::getchar(); }},
    {"cd", [](const char* folder) { must(chdir(folder) == 0); }},
    {"ignore", [](const char*) {}},
    {"exit", [](const char* status) { std::exit(number(status)); }},
    {"_exit", [](const char* status) { _exit(number(status)); }},
    {"_Exit", [](const char* status) { std::_Exit(number(status)); }},
    {"quick_exit", [](const char* status) { std::quick_exit(number(status)); }},
    {"_exit-at-exit", [](const char*) { must(std::atexit([] { _exit(7); }) == 0); }},
    {"_exit-on-term", [](const char*) { std::signal(SIGTERM, [](int) { _exit(7); }); }},
    {"raise", [](const char* signal) { std::raise(number(signal)); }},
    {"exec", [](const char* program) { execlp(program, program, nullptr); }},
    {"vfork", [](const char*) { vfork_a_child_that_exits(); }},
    {"fork", [](const char*) { must(fork() >= 0); }},
    {"close-all",
     [](const char*) {
       for (int descriptor = 3; descriptor < 64; ++descriptor) close(descriptor);
     }},
    {"mpi-init",
     [](const char*) {
       must(reinterpret_cast<int (*)(int*, char***)>(mpi_call("MPI_Init"))(nullptr, nullptr) == 0);
     }},
    {"mpi-finalize",
     [](const char*) { must(reinterpret_cast<int (*)()>(mpi_call("MPI_Finalize"))() == 0); }},
};

}  // namespace

int main(int count, char** arguments) {
  for (int index = 1; index < count; ++index) {
    const std::string argument = arguments[index];
    const std::size_t equals = argument.find('=');
    steps.at(argument.substr(0, equals))(argument.substr(equals + 1).c_str());
  }
}
