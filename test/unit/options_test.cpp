#include "allocator/options/environment.hpp"
#include "allocator/options/path_pattern.hpp"
#include "allocator/options/printable.hpp"
#include "allocator/options/rank.hpp"
#include "allocator/options/table.hpp"
#include "test/catch.hpp"
#include "test/unit/source_file.hpp"

namespace cudapool {
namespace {

class Variables {
 public:
  Variables(std::initializer_list<std::string> assignments) : assignments_(assignments) {
    for (std::string& assignment : assignments_) pointers_.push_back(assignment.data());
    pointers_.push_back(nullptr);
  }
  char** get() { return pointers_.data(); }

 private:
  std::vector<std::string> assignments_;
  std::vector<char*> pointers_;
};

Options accepted_options(const std::string& assignment) {
  const Settings settings = read_settings(Variables{"CUDAPOOL_" + assignment}.get());
  CAPTURE(settings.warnings);
  CHECK(settings.warnings.empty());
  return settings.options;
}

std::string warning_for(const std::string& assignment) {
  const Settings settings = read_settings(Variables{assignment}.get());
  CHECK(describe(settings.options) == describe(Options{}));
  REQUIRE(settings.warnings.size() == 1);
  return settings.warnings.front();
}

TEST_CASE("sizes are read as people type them") {
  for (const std::string size :
       {"1073741824", "1024M", "1g", "1GB", "1 GiB", " 1G\r", "\"1G\"", "'1 gb'", "1048576k",
        "1.0Gi", ".0009765625T", "6.25%", "6.25 %"}) {
    CAPTURE(size);
    CHECK(accepted_options("SIZE=" + size).size.resolve(16_GiB, 0) == 1_GiB);
    CHECK(accepted_options("LIMIT=" + size).limit.value_or(Amount{}).resolve(16_GiB, 0) == 1_GiB);
  }
  CHECK(accepted_options("SIZE=0.5G").size.bytes == 512_MiB);
  CHECK(accepted_options("SIZE=FREE - 512m").size.resolve(16_GiB, 2_GiB) == 1536_MiB);
  CHECK(accepted_options("SIZE=free").size.resolve(16_GiB, 2_GiB) == 2_GiB);
}

TEST_CASE("each option takes its words in any letter case") {
  CHECK(accepted_options("FREE=Fence").free == FreeMode::fence);
  CHECK(accepted_options("FILL=ZERO").fill == Fill::zero);
  CHECK(accepted_options("FILL=poison").fill == Fill::poison);
  CHECK(accepted_options("STACKS=all").stacks == Stacks::all);
  CHECK(accepted_options("STACKS=Off").stacks == Stacks::off);
  CHECK_FALSE(accepted_options("FRAMEWORKS=Off").frameworks);
  CHECK(accepted_options("VERBOSE=True").verbose);
  CHECK(accepted_options("ALIGNMENT=2m").alignment == 2_MiB);
  CHECK(accepted_options("CACHE=0").cache.has_value());
  CHECK_FALSE(accepted_options("PINNED_CACHE=AUTO").pinned_cache.has_value());
  CHECK_FALSE(accepted_options("DECAY=OFF").decay.has_value());
  CHECK(accepted_options("DECAY=0.25").decay == std::chrono::milliseconds{250});
  CHECK(accepted_options("DECAY=2 min").decay == std::chrono::minutes{2});
  CHECK(contains(describe(accepted_options("POOLS=Pinned, device")), " POOLS=device,pinned "));
  CHECK(contains(describe(accepted_options("POOLS=none")), " POOLS=none "));
  CHECK(accepted_options("REPORT=OFF").report.empty());
  CHECK(accepted_options("REPORT=Stderr, My.json,My.json\r").report ==
        std::vector<std::string>{"stderr", "My.json"});
}

TEST_CASE("an empty value means the default, and so does the default spelled out") {
  for (const Option& option : option_table()) {
    for (const std::string& value : {std::string(), std::string("\"\""), option.default_text()}) {
      const Options options = accepted_options(std::string(option.name) + "=" + value);
      CHECK(describe(options) == describe(Options{}));
    }
  }
  CHECK(read_settings(nullptr).warnings.empty());
}

TEST_CASE("values are shown in a form that reads back") {
  for (const std::string setting : {"SIZE=free-512M", "LIMIT=12.5%", "LIMIT=1536M", "CACHE=100B",
                                    "CACHE=1048577", "DECAY=1500ms", "ALIGNMENT=4K"}) {
    CHECK(contains(describe(accepted_options(setting)), setting + " "));
  }
}

TEST_CASE("a bad value keeps the default and gets a line that says what is accepted") {
  CHECK(warning_for("CUDAPOOL_ALIGNMENT=300") ==
        "CUDAPOOL_ALIGNMENT=300 is not valid: expected a power of two from 256 to 2M; using the "
        "default, 512");
  for (const std::string bad :
       {"SIZE=1,5G",       "SIZE=1,024M",    "SIZE=-1G",     "SIZE=1.2.3G",
        "SIZE=G",          "SIZE=1X",        "SIZE=101%",    "SIZE=4096",
        "SIZE=free+1G",    "SIZE=free-512",  "SIZE=1 000 M", "SIZE=1e9",
        "SIZE=1048576.5",  "SIZE=99999999T", "LIMIT=8",      "LIMIT=0",
        "LIMIT=8K",        "LIMIT=0%",       "CACHE=lots",   "DECAY=5 days",
        "DECAY=99999999h", "ALIGNMENT=128",  "ALIGNMENT=4M", "POOLS=device,gpu",
        "POOLS=,",         "FREE=or",        "VERBOSE=loud", "REPORT=a%z",
        "REPORT=%q{",      "REPORT=stdout"}) {
    CHECK(contains(warning_for("CUDAPOOL_" + bad), "CUDAPOOL_" + bad + " is not valid"));
  }
}

TEST_CASE("an unknown name is answered with the nearest known one") {
  CHECK(warning_for("CUDAPOOL_SZIE=1G").ends_with("CUDAPOOL_SIZE"));
  CHECK(warning_for("CUDAPOOL_MEMORY_LIMIT=1G").ends_with("CUDAPOOL_LIMIT"));
  CHECK(warning_for("CUDAPOOL_PINNED=1G").ends_with("CUDAPOOL_PINNED_CACHE"));
  CHECK(warning_for("CUDAPOOL_POOL=none").ends_with("CUDAPOOL_POOLS"));
  CHECK(warning_for("cudapool_cache=1G").ends_with("CUDAPOOL_CACHE"));
}

TEST_CASE("a warning stays one short harmless line") {
  CHECK(contains(warning_for("CUDAPOOL_FREE=a\n\033[2J"), "=a\\x0a\\x1b[2J is not"));
  CHECK(warning_for("CUDAPOOL_SIZE=" + std::string(100'000, '9')).size() < 250);
}

TEST_CASE("printable text keeps letters of any script and escapes the rest") {
  CHECK(printable("naïve 名前 🙂") == "naïve 名前 🙂");
  CHECK(printable("\x7f\xc2\x9b\xff\xc0\xaf\xed\xa0\x80\xe2\x82") ==
        R"(\x7f\xc2\x9b\xff\xc0\xaf\xed\xa0\x80\xe2\x82)");
  CHECK(printable(std::string{'\xe2', '\x80', '\xae'}) == R"(\xe2\x80\xae)");
  CHECK(printable("ééééé", 5) == "ééééé");
  CHECK(printable("éééééé", 5) == "éé...");
}

TEST_CASE("paths expand their placeholders, from the folder of the start") {
  Variables variables{"SLURM_PROCID=3", "JOB=77%p", "HOME=/home/u"};
  const PathFacts facts{41, "node1", 1'700'000'000, "/start", variables.get()};
  CHECK(expand_path("%p-%h-%r-%t-%q{JOB}-%%.json", facts) ==
        "/start/41-node1-3-20231114-221320-77%p-%.json");
  CHECK(expand_path("/out/%r", {}) == "/out/0");
  CHECK(expand_path("%q{ABSENT}/r", facts) == "/start/unset/r");
  CHECK(expand_path("~/r", facts) == "/home/u/r");
}

TEST_CASE("the rank is that of the innermost launcher") {
  const JobPlace mpi = find_job_place(
      Variables{"RANK=0", "SLURM_PROCID=1", "OMPI_COMM_WORLD_RANK=2", "OMPI_COMM_WORLD_SIZE=4"}
          .get());
  CHECK(mpi.rank == 2);
  CHECK(mpi.ranks == 4);
  CHECK(find_job_place(Variables{"SLURM_PROCID=1", "LOCAL_RANK=0", "RANK=8"}.get()).rank == 8);
  CHECK_FALSE(find_job_place(Variables{"RANK=3rd"}.get()).rank.has_value());
}

TEST_CASE("docs/reference/options.md has the table of options") {
  std::string table = "| variable | default | accepts | meaning |\n| --- | --- | --- | --- |\n";
  for (const Option& option : option_table()) {
    table += "| `" + option.variable() + "` | `" + option.default_text() + "` | ";
    table.append(option.accepted).append(" | ").append(option.meaning).append(" |\n");
  }
  if (!contains(source_file("docs/reference/options.md"), table + "\n")) {
    std::fputs(table.c_str(), stderr);
    FAIL("Paste the table printed on stderr into docs/reference/options.md");
  }
}

}  // namespace
}  // namespace cudapool
