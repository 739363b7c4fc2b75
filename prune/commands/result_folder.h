#pragma once

#include "prune/commands/output_folder.h"
#include "prune/context/log.h"
#include "prune/prune.h"
#include "prune/report/page.h"
#include "runtime/graph/graph.h"

namespace prune {

/// A folder for a run's files and its report. It replaces only an earlier result of the same
/// subject, as that was written. Any other result is set aside, and nobody else's file is touched.
class ResultFolder {
 public:
  /// As for an OutputFolder. It also refuses a folder that has one of `names` and no result of
  /// ours.
  ResultFolder(Path folder, std::vector<std::string> names, std::string subject,
               std::vector<Path> inputs, Log& log);

  /// Names a folder inside it that the report is also of.
  void describes(const std::string& name) { described_.push_back(name); }

  Path staged(const std::string& name) { return files_->staged(name); }

  /// Writes the staged files with the report that `make` gives, which may quote the log. A later
  /// call replaces only the report. The text ends by saying that `what` was written.
  Result commit(const std::function<Documents()>& make, const std::string& what,
                bool verbose = true);

 private:
  void make_room();
  bool may_replace() const;

  Path folder_;
  std::vector<std::string> names_;
  std::string subject_;
  std::vector<Path> inputs_;
  Log& log_;
  std::unique_ptr<OutputFolder> files_;
  std::vector<std::string> described_;
  bool has_room_ = false;
};

/// Copies a run's files and its report, by the same rules.
void copy_result(const Path& from, const Path& to, Log& log);

/// A checksum of a network's weights, which tells its results from another's.
std::string subject_of(const Graph& graph);

/// Moves these files of `folder` into a new folder inside it, and warns of that.
void set_aside(const Path& folder, const std::vector<std::string>& names, Log& log);

}  // namespace prune
