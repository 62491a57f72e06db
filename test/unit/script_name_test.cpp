#include "tools/command/script_name.hpp"

#include "test/catch.hpp"

namespace cudapool {
namespace {

TEST_CASE("a command is cut down to its program and its script or module") {
  CHECK(program_and_script({}).empty());
  CHECK(program_and_script({"./solver", "input.dat"}) == "./solver");
  CHECK(program_and_script({"julia", "--threads=4", "fit.jl", "3"}) == "julia fit.jl");
  CHECK(program_and_script({"/bin/python3", "-u", "-X", "dev", "-Wmodule", "train", "-m", "x"}) ==
        "/bin/python3 train");
  CHECK(program_and_script({"python", "-um", "vllm", "serve"}) == "python -m vllm");
  CHECK(program_and_script({"python", "-mvllm", "serve"}) == "python -m vllm");
  CHECK(program_and_script({"python", "-c", "import job", "a.py"}) == "python");
  CHECK(program_and_script({"python", "-", "argument"}) == "python");
}

}  // namespace
}  // namespace cudapool
