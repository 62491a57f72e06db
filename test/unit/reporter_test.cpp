#include "shim/observe/reporter.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "report/json/json.hpp"
#include "test/catch.hpp"
#include "test/unit/source_file.hpp"

namespace cudapool {
namespace {

struct ReportFolder {
  ReportFolder() { REQUIRE(mkdtemp(path.data()) != nullptr); }
  ~ReportFolder() { std::filesystem::remove_all(path); }

  Reporter reporter_to(const std::string& name) {
    Options options;
    options.report = {path + "/" + name};
    return {options, [this](bool) {
              Report report;
              report.pools.emplace_back().figures.allocations = allocations;
              return report;
            }};
  }

  [[nodiscard]] std::string text(const std::string& name) const {
    return contents_of(path + "/" + name);
  }
  [[nodiscard]] Report report(const std::string& name) const {
    return report_from_json(text(name));
  }
  [[nodiscard]] auto files() const {
    return std::distance(std::filesystem::directory_iterator(path), {});
  }

  // Runs in a child whose stderr is the file "log", and gives its wait status.
  int status_of(const std::function<void()>& work) const {
    const pid_t child = fork();
    if (child == 0) {
      const int log = open((path + "/log").c_str(), O_WRONLY | O_CREAT, 0600);
      dup2(log, STDOUT_FILENO);
      dup2(log, STDERR_FILENO);
      work();
      _exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    return status;
  }

  std::string path = std::filesystem::temp_directory_path() / "cudapool-test-XXXXXX";
  std::uint64_t allocations = 1;
};

TEST_CASE_METHOD(ReportFolder, "a report file is incomplete until the end, and final after it") {
  Reporter reporter = reporter_to("r.json");
  reporter.tick();
  CHECK_FALSE(report("r.json").complete);
  allocations = 2;
  reporter.finish();
  allocations = 3;
  reporter.tick();
  reporter.write_now();
  CHECK(report("r.json").complete);
  CHECK(report("r.json").pid == getpid());
  CHECK(report("r.json").pools.at(0).figures.allocations == 2);
  CHECK(files() == 1);
}

TEST_CASE_METHOD(ReportFolder, "a process that allocated nothing writes nothing") {
  allocations = 0;
  Reporter reporter = reporter_to("r.json");
  reporter.tick();
  reporter.finish();
  CHECK(files() == 0);
}

TEST_CASE_METHOD(ReportFolder, "a file of this run is kept, and one of an earlier run replaced") {
  const std::string second = "r." + std::to_string(getpid()) + ".json";
  reporter_to("r.json").finish();
  allocations = 2;
  reporter_to("r.json").finish();
  CHECK(report("r.json").pools.at(0).figures.allocations == 1);
  CHECK(report(second).pools.at(0).figures.allocations == 2);

  const std::array<timespec, 2> long_ago{};
  utimensat(AT_FDCWD, (path + "/r.json").c_str(), long_ago.data(), 0);
  allocations = 3;
  Reporter holder = reporter_to("r.json");
  holder.finish();
  CHECK(report("r.json").pools.at(0).figures.allocations == 3);

  utimensat(AT_FDCWD, (path + "/r.json").c_str(), long_ago.data(), 0);
  allocations = 4;
  reporter_to("r.json").finish();
  CHECK(report("r.json").pools.at(0).figures.allocations == 3);
  CHECK(files() == 3);
}

TEST_CASE_METHOD(ReportFolder, "a pipe as the destination gets one report and stays a pipe") {
  REQUIRE(mkfifo((path + "/pipe").c_str(), 0600) == 0);
  const Descriptor reader(open((path + "/pipe").c_str(), O_RDONLY | O_NONBLOCK));
  Reporter reporter = reporter_to("pipe");
  reporter.tick();
  reporter.finish();
  std::string received(4096, '\0');
  REQUIRE(read(reader.get(), received.data(), received.size()) > 0);
  CHECK(received.rfind("cudapool: ") == 0);
  CHECK(std::filesystem::is_fifo(path + "/pipe"));
}

TEST_CASE_METHOD(ReportFolder, "a report that cannot be written goes to stderr with the reason") {
  CHECK(status_of([&] { reporter_to("absent/r.json").finish(); }) == 0);
  CHECK(contains(text("log"), "absent/r.json: No such file or directory"));
  CHECK(contains(text("log"), "from cache"));
}

TEST_CASE_METHOD(ReportFolder, "a limit on file size kills nothing and leaves no draft") {
  CHECK(status_of([&] {
          const rlimit small{500, 500};
          setrlimit(RLIMIT_FSIZE, &small);
          reporter_to("r.json").finish();
        }) == 0);
  CHECK(contains(text("log"), "File too large"));
  CHECK(files() == 1);
}

TEST_CASE_METHOD(ReportFolder, "a forked child does not write its parent's report") {
  Reporter reporter = reporter_to("r.json");
  CHECK(status_of([&] { reporter.finish(); }) == 0);
  CHECK(text("r.json").empty());
}

TEST_CASE_METHOD(ReportFolder,
                 "a message spares a broken pipe, errno and a file in stderr's place") {
  remember_start();
  CHECK(status_of([&] {
          say("one\nline");
          std::array<int, 2> ends{};
          if (pipe(ends.data()) != 0) _exit(1);
          close(ends[0]);
          dup2(ends[1], STDOUT_FILENO);
          dup2(ends[1], STDERR_FILENO);
          errno = EDOM;
          say("to nobody");
          if (errno != EDOM) _exit(2);
          close(STDERR_FILENO);
          if (open((path + "/data").c_str(), O_WRONLY | O_CREAT, 0600) != STDERR_FILENO) _exit(3);
          say("not data");
        }) == 0);
  CHECK(text("log") == "cudapool: one\\x0aline\n");
  CHECK(text("data").empty());
}

TEST_CASE("a descriptor that the program closed and reused is left to the program") {
  int number = -1;
  {
    const Descriptor ours(open("/dev/null", O_RDONLY));
    number = ours.get();
    const Descriptor theirs(open("/dev/zero", O_RDONLY));
    dup2(theirs.get(), number);
    CHECK_FALSE(ours);
  }
  CHECK(close(number) == 0);
}

}  // namespace
}  // namespace cudapool
