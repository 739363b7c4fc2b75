#include "prune/setup/gpu.h"

#include <charconv>

#include "prune/setup/context.h"
#include "prune/setup/installation.h"
#include "prune/setup/json_file.h"
#include "runtime/cuda/loader.h"
#include "runtime/error.h"

namespace prune {
namespace {

constexpr int kProfileFormatVersion = 1;

int gpu_index(const std::string& device) {
  if (device == "cuda") return Launch::from_environment().local_rank;
  int index = -1;
  const char* end = device.data() + device.size();
  if (!device.starts_with("cuda:") || std::from_chars(device.data() + 5, end, index).ptr != end ||
      index < 0) {
    refuse("--device must be cpu, cuda or cuda:N, not '{}'", device);
  }
  return index;
}

}  // namespace

std::unique_ptr<Device> open_gpu(const std::string& device) {
  const int index = gpu_index(device);
  return cuda::load_module().make_device(index);
}

std::unique_ptr<Device> open_gpu_profile(const Path& name, Console& console) {
  const Path file = locate_named(name, "recipes/gpu-profiles", ".json", "GPU profile");
  std::string properties;
  std::string label;
  read_json_file(file, "a GPU profile", kProfileFormatVersion, [&](const Json& profile) {
    properties = profile.at("properties").dump();
    label = profile.at("name");
    if (profile.at("exported").get<bool>()) return;
    console.warn(fmt::format(
        "the {} profile was composed from published specifications, not exported from a device",
        label));
    label += " (not exported from a device)";
  });
  const cuda::Module& module = cuda::load_module();
  return naming(file.string(), [&] { return module.make_predictor(properties, label); });
}

std::string gpu_profile_text(const std::string& device) {
  const int index = gpu_index(device);
  const Json properties = Json::parse(cuda::load_module().export_properties(index));
  return json_text({{"format_version", kProfileFormatVersion},
                    {"name", properties.value("deviceName", "GPU")},
                    {"exported", true},
                    {"properties", properties}});
}

}  // namespace prune
