#pragma once
// Each command's flags, declared once. The command line and Python's keywords are made from these.

#include <variant>

#include "prune/prune.h"

namespace prune {

struct Flag {
  const char* name;  ///< Without the leading dashes.
  std::variant<bool*, int*, std::optional<uint64_t>*, std::string*, std::filesystem::path*,
               std::vector<std::string>*>
      value;
  const char* help;
  const char* type = nullptr;  ///< What the help calls a text's value.
};

using Flags = std::vector<Flag>;

// The flags point into the options.
Flags flags_of(Options& options);
Flags flags_of(CompressOptions& options);
Flags flags_of(FinetuneOptions& options);
Flags flags_of(SweepOptions& options);
Flags flags_of(ProfileOptions& options);
Flags flags_of(TestOptions& options);
Flags flags_of(TimeOptions& options);
Flags flags_of(ExplainOptions& options);
Flags flags_of(ConvertOptions& options);
Flags flags_of(ExportProfileOptions& options);

}  // namespace prune
