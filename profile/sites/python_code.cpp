#include "profile/sites/python_code.hpp"

#include "profile/sites/fragments.hpp"

namespace cudapool {
namespace {

std::string_view last_part(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// What follows the folder that packages are installed in, or nothing.
std::string_view within_packages(std::string_view path) {
  for (const std::string_view folder : {"/site-packages/", "/dist-packages/"}) {
    if (const auto at = path.rfind(folder); at != path.npos) return path.substr(at + folder.size());
  }
  return {};
}

// A framework that runs from its source, or the code that it generates. Its name alone won't do,
// since users name their folders after frameworks.
bool is_framework_elsewhere(std::string_view path) {
  return contains_any(path, {"/torch/_",      "/torch/amp/",         "/torch/autograd/",
                             "/torch/cuda/",  "/torch/distributed/", "/torch/functional.py",
                             "/torch/fx/",    "/torch/nn/",          "/torch/optim/",
                             "/torch/utils/", "/torchinductor_",     "<eval_with_key>",
                             "/cupy/_",       "/cupy/cuda/",         "/cupy_backends/",
                             "/numba/core/",  "/numba/cuda/",        "/jax/_src/",
                             "/jaxlib/",      "/src/transformers/"});
}

// The few lines that pip writes to start an installed program.
bool is_launcher(std::string_view path) {
  const std::string_view name = last_part(path);
  return path.substr(0, path.size() - name.size()).ends_with("/bin/") &&
         name.find('.') == name.npos;
}

Origin origin_by_folder(std::string_view path) {
  if (const std::string_view package = within_packages(path); !package.empty()) {
    const bool is_framework = starts_with_any(
        package, {"torch/", "triton/", "cupy/", "cupyx/", "cupy_backends/", "numba/", "numba_cuda/",
                  "jax/", "jaxlib/", "jax_plugins/", "pycuda/", "cuda/", "transformers/"});
    return is_framework ? Origin::framework : Origin::package;
  }
  if (is_framework_elsewhere(path)) return Origin::framework;
  const bool is_standard = contains_any(path, {"/lib/python3", "/lib64/python3", "/lib-dynload/"});
  return is_standard ? Origin::python : Origin::user;
}

}  // namespace

Origin origin_of(std::string_view python_file) {
  if (python_file.starts_with("<frozen ") || is_launcher(python_file)) return Origin::python;
  return origin_by_folder(python_file);
}

Origin origin_of_module(std::string_view path) {
  const std::string_view name = last_part(path);
  if (is_interpreter_module(path) || starts_with_any(name, {"libffi.", "libffi-", "_ctypes."})) {
    return Origin::python;
  }
  if (starts_with_any(name, {"libtorch", "libc10", "xla_cuda_plugin"})) return Origin::framework;
  return origin_by_folder(path);
}

bool loads_a_model(const Frame& frame) {
  if (!is_python(frame) || origin_of(frame.file) != Origin::framework) return false;
  const std::string_view function =
      std::string_view{frame.function}.substr(frame.function.rfind('.') + 1);
  return function == "_apply" || function == "from_pretrained" || function == "_init_group" ||
         (function == "__init__" && contains_any(frame.file, {"/torch/nn/"})) ||
         contains_any(frame.file,
                      {"/torch/serialization.py", "/transformers/core_model_loading.py"});
}

bool runs_a_model(const Frame& frame) {
  return frame.function == "forward" || frame.function.ends_with(".forward");
}

bool is_interpreter_module(std::string_view path) {
  const std::string_view name = last_part(path);
  constexpr std::string_view program = "python";
  return name.starts_with("libpython3") ||
         (name.starts_with(program) &&
          name.find_first_not_of("0123456789.", program.size()) == name.npos);
}

bool is_interpreter_source(std::string_view file) {
  return contains_any(file, {"Python/", "Objects/", "Modules/", "Include/", "Programs/"}) &&
         (file.ends_with(".c") || file.ends_with(".h"));
}

}  // namespace cudapool
