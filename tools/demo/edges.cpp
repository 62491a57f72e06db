// An ordinary CUDA program that knows nothing of cudapool. It scores how well three cameras are
// focused, frame by frame: the mean strength of the strongest 1% of edges.
//
// usage: edges [FRAMES]
#include <array>
#include <chrono>
#include <random>
#include <vector>

#include "tools/demo/stages.hpp"

namespace demo {
namespace {

struct Camera {
  int width;
  int height;
};

constexpr std::array<Camera, 3> cameras{{{1920, 1080}, {1280, 720}, {640, 480}}};
constexpr std::size_t scene_bytes = std::size_t{4} << 20;

// Stands in for video: each frame is a window on one grainy scene.
std::vector<std::uint8_t> make_scene() {
  std::minstd_rand grain(1);
  std::vector<std::uint8_t> scene(scene_bytes);
  for (std::size_t i = 0; i < scene.size(); ++i) scene[i] = i / 97 % 128 + grain() % 32;
  return scene;
}

double focus_score(const std::uint8_t* frame, Camera camera) {
  const std::size_t pixels = static_cast<std::size_t>(camera.width) * camera.height;
  std::uint8_t* picture = nullptr;
  std::uint32_t* strengths = nullptr;
  check(cudaMalloc(reinterpret_cast<void**>(&picture), pixels));
  check(cudaMalloc(reinterpret_cast<void**>(&strengths), pixels * sizeof *strengths));

  check(cudaMemcpy(picture, frame, pixels, cudaMemcpyHostToDevice));
  find_edges(picture, camera.width, camera.height, strengths);
  const std::size_t strongest = pixels / 100;
  const std::uint64_t sum = sum_strongest(strengths, pixels, strongest);

  check(cudaFree(strengths));
  check(cudaFree(picture));
  return static_cast<double>(sum) / static_cast<double>(strongest);
}

}  // namespace
}  // namespace demo

int main(int argc, char** argv) {
  char* rest = nullptr;
  const long frames = argc > 1 ? std::strtol(argv[1], &rest, 10) : 3000;
  if (argc > 2 || frames <= 0 || (rest != nullptr && *rest != '\0')) {
    std::fputs("usage: edges [FRAMES]\n", stderr);
    return 2;
  }
  const auto scene = demo::make_scene();
  // Starts the context, which is no part of the job's time.
  demo::check(cudaFree(nullptr));

  const auto start = std::chrono::steady_clock::now();
  double total = 0;
  for (long frame = 0; frame < frames; ++frame) {
    const std::size_t window = frame * 641 % (demo::scene_bytes / 2);
    total += demo::focus_score(&scene[window], demo::cameras[frame % demo::cameras.size()]);
  }
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;

  std::printf("%ld frames, mean focus score %.4f\n", frames, total / static_cast<double>(frames));
  std::printf("seconds: %.3f\n", took.count());
}
