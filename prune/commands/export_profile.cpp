#include "proto/files.h"
#include "prune/commands/flag_values.h"
#include "prune/context/gpu_profile.h"
#include "prune/prune.h"

namespace prune {

Result export_profile(const ExportProfileOptions& options) {
  const std::string profile =
      gpu_profile_text(parse_gpu(options.device.empty() ? "cuda" : options.device));
  if (options.out.empty()) return {profile, profile};
  require_writable(options.out, {});
  write_file(options.out, profile);
  return {"Wrote " + options.out.string() + "\n", profile};
}

}  // namespace prune
