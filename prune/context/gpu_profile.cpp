#include "prune/context/gpu_profile.h"

#include "proto/files.h"
#include "prune/context/json_file.h"
#include "runtime/cuda/loader.h"
#include "runtime/error.h"

namespace prune {
namespace {

constexpr int kProfileFormatVersion = 1;

}  // namespace

std::unique_ptr<Device> open_gpu_profile(const Path& name, Log& log) {
  const Path file = locate_named(name, "recipes/gpu-profiles", ".json", "GPU profile");
  std::string properties;
  std::string label;
  read_json_file(file, "a GPU profile", kProfileFormatVersion, [&](const Json& profile) {
    properties = profile.at("properties").dump();
    label = profile.at("name");
    if (profile.at("exported").get<bool>()) return;
    log.warn(fmt::format(
        "the {} profile was composed from published specifications, not exported from a device",
        label));
    label += " (not exported from a device)";
  });
  const cuda::Module& module = cuda::load_module();
  return naming(file.string(), [&] { return module.make_predictor(properties, label); });
}

std::string gpu_profile_text(int gpu) {
  const Json properties = Json::parse(cuda::load_module().export_properties(gpu));
  return json_text({{"format_version", kProfileFormatVersion},
                    {"name", properties.value("deviceName", "GPU")},
                    {"exported", true},
                    {"properties", properties}});
}

}  // namespace prune
