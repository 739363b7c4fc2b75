#pragma once

#include "prune/commands/caller.h"
#include "prune/commands/flags.h"
#include "prune/inputs/model.h"

namespace prune {

/// One call of a command. It joins the launcher's team, and keeps outputs from replacing inputs.
class Invocation {
 public:
  explicit Invocation(const Options& options, const Path& gpu_profile = {});

  /// Names files that the command reads. Refuses one that it also writes.
  void reads(const std::vector<Path>& files);
  /// Names a single file that it writes. An OutputFolder checks its own.
  void writes(const Path& file);
  const std::vector<Path>& inputs() const { return inputs_; }
  /// For these files. It refuses one that the command reads, or writes otherwise.
  std::unique_ptr<OutputFolder> folder(const Path& place, const std::vector<std::string>& names);
  /// The same for a result with a report, which is of this `subject`.
  std::unique_ptr<ResultFolder> result_folder(const Path& place,
                                              const std::vector<std::string>& names,
                                              const std::string& subject);

  enum class Role { model, baseline };
  /// If the source names no file, it is the one that the caller has for this role.
  Model load(const ModelSource& source, Weights weights, Role role = Role::model);
  /// The model that `model` is compared with, at the same input shape.
  Model load_baseline(const Path& file, const Path& weights, const Model& model);
  enum class Purpose { calibrating, testing };
  /// For testing, those are the test data, or with none, the data.
  Images open(const ModelSource& source, Purpose purpose, const Model& feeder);

  /// Makes the result once for the team. With `strict`, throws FellShort if there was an alarm.
  Result finish(const std::function<Result()>& make);

  Settings settings;
  Context context;

 private:
  void require_apart(const Path& output) const;

  bool strict_;
  Caller* caller_;
  std::vector<Path> inputs_;
  std::vector<Path> outputs_;
};

/// For a command that a team does not share: one member does it all.
template <class Command, class CommandOptions>
Result run_once(Command command, const CommandOptions& options, const Path& gpu_profile = {}) {
  Invocation call(options, gpu_profile);
  return call.finish([&] { return command(options, call); });
}

}  // namespace prune
