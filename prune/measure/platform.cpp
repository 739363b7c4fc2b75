#include "prune/measure/platform.h"

#include <array>
#include <charconv>

#include "runtime/error.h"

namespace prune {
namespace {

constexpr std::array kDeviceKindNames{"cpu", "cuda", "gpu-profile"};

constexpr std::array<std::pair<const char*, std::string DeviceDescription::*>, 11> kDeviceTexts{{
    {"name", &DeviceDescription::name},
    {"vector_instructions", &DeviceDescription::vector_instructions},
    {"onednn", &DeviceDescription::onednn},
    {"onednn_instructions", &DeviceDescription::onednn_instructions},
    {"openblas", &DeviceDescription::openblas},
    {"openblas_instructions", &DeviceDescription::openblas_instructions},
    {"compute_capability", &DeviceDescription::compute_capability},
    {"driver", &DeviceDescription::driver},
    {"cuda", &DeviceDescription::cuda},
    {"cudnn", &DeviceDescription::cudnn},
    {"cublas", &DeviceDescription::cublas},
}};

}  // namespace

Labels labels_of(const Platform& platform) {
  const DeviceDescription& device = platform.device;
  Labels labels{{"device", kDeviceKindNames[static_cast<int>(device.kind)]}};
  const auto add = [&](const std::string& key, const std::string& text) {
    if (!text.empty()) labels[key] = text;
  };
  for (const auto& [key, member] : kDeviceTexts) add(key, device.*member);
  for (const auto& [key, number] : {std::pair{"threads", device.threads},
                                    {"channel_multiple", device.vector_lanes},
                                    {"batch", platform.batch}})
    add(key, number > 0 ? std::to_string(number) : "");
  if (device.memory_pool) add("memory_pool", *device.memory_pool ? "yes" : "no");
  // Of a GPU alone, this key was released as the version of CUDA's runtime.
  add("runtime", platform.runtime.empty() ? device.cuda : platform.runtime);
  add(platform.runtime, platform.runtime_version);
  add("runtime_precision", platform.runtime_precision);
  add("provider", platform.provider);
  if (const auto& execution = platform.execution) {
    labels.insert({{"algorithm", execution->algorithm},
                   {"layout", execution->channels_last ? "nhwc" : "nchw"},
                   {"math", name_of(execution->math)},
                   {"workspace limit", execution->workspace_limit == kNoLimit
                                           ? "none"
                                           : std::to_string(execution->workspace_limit)}});
    add("precision", execution->halves ? "fp16" : "");
    add("cuda_graph", execution->cuda_graph ? "yes" : "");
  }
  return labels;
}

Platform platform_from(const Labels& labels) {
  const auto text = [&](const std::string& key) {
    return labels.contains(key) ? labels.at(key) : "";
  };
  const auto read = [&](const char* key, auto& number) {
    const std::string digits = text(key);
    if (!digits.empty() &&
        (std::from_chars(digits.data(), digits.data() + digits.size(), number).ec != std::errc() ||
         number < 0))
      refuse("its {} is '{}', which is not a number from 0 up", key, digits);
  };
  Platform platform;
  DeviceDescription& device = platform.device;
  using Kind = DeviceDescription::Kind;
  device.kind = text("device") == "cpu"           ? Kind::cpu
                : text("device") == "gpu-profile" ? Kind::gpu_profile
                                                  : Kind::cuda;
  for (const auto& [key, member] : kDeviceTexts) device.*member = text(key);
  read("threads", device.threads);
  read("channel_multiple", device.vector_lanes);
  read("batch", platform.batch);
  if (labels.contains("memory_pool")) device.memory_pool = text("memory_pool") == "yes";
  (labels.contains("batch") ? platform.runtime : device.cuda) = text("runtime");
  platform.runtime_version = text(platform.runtime);
  platform.runtime_precision = text("runtime_precision");
  platform.provider = text("provider");
  if (!labels.contains("layout")) return platform;
  Execution& execution = platform.execution.emplace(Execution{platform.batch, text("algorithm")});
  execution.channels_last = text("layout") == "nhwc";
  execution.halves = text("precision") == "fp16";
  execution.cuda_graph = text("cuda_graph") == "yes";
  execution.math = math_named(text("math")).value_or(Math::fp32);
  if (text("workspace limit") != "none") read("workspace limit", execution.workspace_limit);
  return platform;
}

bool is_same_platform(const Platform& stored, Platform here) {
  if (stored.runtime_precision.empty()) here.runtime_precision.clear();
  if (stored.device.cuda.empty()) here.device.cuda.clear();
  return labels_of(stored) == labels_of(here);
}

}  // namespace prune
