#pragma once

#include <map>

#include "prune/commands/output_folder.h"
#include "prune/context/log.h"
#include "prune/model.h"
#include "prune/prune.h"
#include "prune/report/page.h"
#include "runtime/graph/graph.h"

namespace prune {

/// What a result has besides its report. Plans and tables go by the names of their files.
struct ResultFiles {
  std::optional<Model> model{};
  std::string stem{};  ///< Of the model's files.
  std::map<std::string, Recipe> plans{};
  std::map<std::string, std::string> tables{};
};

/// A whole result, in memory.
struct Delivery {
  std::vector<std::string> names;
  std::string subject;
  ResultFiles files;
  Documents report;

  /// Writes it as the command would have.
  void save(const Path& folder, Log& log) const;
};

/// A folder for a run's files and its report. It replaces only an earlier result of the same
/// subject, as that was written. Any other result is set aside, and nobody else's file is touched.
class ResultFolder {
 public:
  /// As for an OutputFolder. It also refuses a folder that has one of `names` and no result of
  /// ours. A `delivery` gets all that is written. With one, the folder may be empty, for none.
  ResultFolder(Path folder, std::vector<std::string> names, std::string subject,
               std::vector<Path> inputs, Log& log, Delivery* delivery = nullptr);

  /// Names a folder inside it that the report is also of.
  void describes(const std::string& name) { described_.push_back(name); }

  /// Writes them aside, until the commit.
  void stage(const ResultFiles& files);

  /// Writes the staged files with the report that `make` gives, which may quote the log. A later
  /// call replaces only the report, unless files were staged again. The text ends by saying that
  /// `what` was written.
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
  Delivery* delivery_;
  std::unique_ptr<OutputFolder> files_;  ///< Null if nothing is written.
  std::vector<std::string> described_;
  bool has_room_ = false;
};

/// A checksum of a network's weights, which tells its results from another's.
std::string subject_of(const Graph& graph);

/// Moves these files of `folder` into a new folder inside it, and warns of that.
void set_aside(const Path& folder, const std::vector<std::string>& names, Log& log);

}  // namespace prune
