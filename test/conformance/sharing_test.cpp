// Another process that opens a handle sees exactly the exported block.
#include <cstdlib>
#include <sstream>

#include "test/conformance/rig/child.hpp"
#include "test/conformance/rig/memory.hpp"

namespace conformance {
namespace {

constexpr const char* exports_variable = "CONFORMANCE_EXPORTS";

// The importer expects `byte` throughout, and answers by writing `byte + 1`.
struct Export {
  void* block = nullptr;
  std::size_t size = 0;
  int byte = 0;
  cudaIpcMemHandle_t handle{};
};

Export export_block(void* block, std::size_t size, int byte, std::size_t offset = 0) {
  Export shared{block, size, byte};
  fill(block, byte, size);
  MUST(cudaIpcGetMemHandle(&shared.handle, inside(block, offset)));
  return shared;
}

void check_import(const std::vector<Export>& exports, std::vector<std::string> environment = {}) {
  std::ostringstream text;
  text << exports_variable << '=';
  for (const Export& shared : exports) {
    text << shared.size << ' ' << shared.byte << ' ';
    for (const char byte : shared.handle.reserved) text << static_cast<int>(byte) << ' ';
  }
  environment.push_back(text.str());
  run_in_child("the importing process", environment);
  for (const Export& shared : exports)
    CHECK(contents(shared.block, shared.size) == shared.byte + 1);
}

std::vector<Export> received_exports() {
  const char* variable = std::getenv(exports_variable);
  std::istringstream text(variable != nullptr ? variable : "");
  std::vector<Export> exports;
  for (Export shared; text >> shared.size >> shared.byte; exports.push_back(shared)) {
    for (char& byte : shared.handle.reserved) {
      int value = 0;
      text >> value;
      byte = static_cast<char>(value);
    }
  }
  return exports;
}

}  // namespace

GPU_CASE("the importing process", "[.]") {
  std::vector<Export> exports = received_exports();
  REQUIRE_FALSE(exports.empty());
  for (Export& shared : exports) {
    CAPTURE(shared.size, shared.byte);
    MUST(cudaIpcOpenMemHandle(&shared.block, shared.handle, cudaIpcMemLazyEnablePeerAccess));
    CHECK(contents(shared.block, shared.size) == shared.byte);
    CUdeviceptr base = 0;
    std::size_t size = 0;
    SUCCEEDS(cuMemGetAddressRange(&base, &size, address(shared.block)));
    CHECK(base == address(shared.block));
    CHECK(size == shared.size);
    fill(shared.block, shared.byte + 1, shared.size);
  }
  for (const Export& shared : exports) SUCCEEDS(cudaIpcCloseMemHandle(shared.block));
}

GPU_CASE("an importer reads and writes the exported blocks and no others", "[sharing]") {
  if (!needs_ipc_and_sync_memops()) return;
  const bool inherits_preload = GENERATE(true, false);
  CAPTURE(inherits_preload);
  const Blocks before(Kind::plain, 2, 4 * KiB);
  // Its memory is likely to be reused by the next block.
  MUST(cudaFree(export_block(allocate(Kind::plain, 4 * KiB), 4 * KiB, 5).block));
  const Blocks small(Kind::plain, 3, 4 * KiB);
  const Blocks medium(Kind::plain, 2, 700 * KiB + 1);
  const Blocks large(Kind::plain, 2, 5 * MiB);
  const Blocks after(Kind::plain, 2, 4 * KiB);
  before.mark();
  after.mark();
  std::vector<std::string> environment;
  if (!inherits_preload) environment.emplace_back("LD_PRELOAD=");
  check_import(
      {export_block(small[0], 4 * KiB, 10), export_block(small[1], 4 * KiB, 20),
       // An interior pointer stands for its whole block.
       export_block(small[2], 4 * KiB, 30, KiB), export_block(medium[1], 700 * KiB + 1, 40),
       export_block(large[0], 5 * MiB, 50), export_block(large[1], 5 * MiB, 60, MiB)},
      environment);
  before.check_marks();
  after.check_marks();
}

GPU_CASE("an importer of a new block can't read what the exporter freed", "[sharing]") {
  if (!needs_ipc_and_sync_memops()) return;
  void* used = allocate(Kind::plain, 5 * MiB);
  fill(used, 0x5e, 5 * MiB);
  MUST(cudaFree(used));
  const Blocks blocks(Kind::plain, 1, 5 * MiB);
  Export shared{blocks[0], 5 * MiB, 0};
  MUST(cudaIpcGetMemHandle(&shared.handle, shared.block));
  check_import({shared});
}

GPU_CASE("a block's handle stays the same, and differs from its neighbour's", "[sharing]") {
  if (!needs_ipc_and_sync_memops()) return;
  // Importers cache mappings by the handle's bytes.
  const Blocks blocks(Kind::plain, 2, 64 * KiB);
  const auto handle_of = [](void* block) {
    const cudaIpcMemHandle_t handle = export_block(block, 64 * KiB, 1).handle;
    return std::string(std::begin(handle.reserved), std::end(handle.reserved));
  };
  const std::string first = handle_of(blocks[0]);
  CHECK((handle_of(blocks[1]) != first));
  CHECK((handle_of(blocks[0]) == first));
}

GPU_CASE("only live plain memory has a handle", "[sharing]") {
  const Blocks neighbours(Kind::plain, 2, KiB);
  const Blocks async(Kind::async, 2, KiB);
  const Blocks pinned(Kind::pinned, 2, KiB);
  void* freed = allocate(Kind::plain, KiB);
  MUST(cudaFree(freed));
  cudaIpcMemHandle_t handle{};
  REFUSED(cudaIpcGetMemHandle(&handle, async[1]), cudaErrorInvalidValue);
  REFUSED(cudaIpcGetMemHandle(&handle, pinned[1]), cudaErrorInvalidValue);
  REFUSED(cudaIpcGetMemHandle(&handle, freed), cudaErrorInvalidValue);
}

}  // namespace conformance
