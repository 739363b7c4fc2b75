#pragma once

#include <functional>
#include <string>

#include "proto/files.h"
#include "prune/settings.h"
#include "runtime/timing/stopwatch.h"

namespace prune {

/// All the work of one name, without that of stages inside it.
struct StageTotal {
  std::string name;
  double seconds = 0;
  double flops = 0;
};

/// Ends a search whose time is up. It unwinds as a cancelled run does.
class OutOfTime : public Cancelled {};

/// Passes a run's news to its listener, if it has one, and keeps the warnings and the stages'
/// times.
class Log {
 public:
  explicit Log(Listener listener = {}) : listener_(std::move(listener)) {}

  void note(const std::string& text) { tell({Progress::Kind::note, text}); }
  /// Each distinct warning is given once.
  void warn(const std::string& text);
  /// A warning that the result is not what was asked for, or is badly damaged.
  void alarm(const std::string& text);
  bool has_alarms() const { return has_alarms_; }
  void warn_all(const Warnings& warnings);
  const Warnings& warnings() const { return warnings_; }
  /// In the order in which they first ended.
  const std::vector<StageTotal>& stages() const { return stages_; }
  /// Throws Cancelled if the listener has ever returned false, or if `is_cancelled` says so.
  void stop_if_cancelled() const;

  /// The operations done so far.
  std::function<double()> flops = [] { return 0.0; };
  /// Settings::is_cancelled.
  std::function<bool()> is_cancelled{};
  /// Once it gives true, `stop_if_cancelled` throws OutOfTime.
  std::function<bool()> is_out_of_time{};

 private:
  friend class Stage;

  void tell(const Progress& progress);
  void add_to_stage(const StageTotal& work);

  Listener listener_;
  bool cancelled_ = false;
  bool has_alarms_ = false;
  Warnings warnings_;
  std::vector<StageTotal> stages_;
  StageTotal all_stages_;
};

/// A long piece of work, for as long as it lives. Beginning and advancing are where a run that was
/// cancelled stops.
class Stage {
 public:
  Stage(Log& log, std::string name, double total);
  ~Stage();
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;

  void advance(double amount = 1);
  void set_detail(std::string detail) { detail_ = std::move(detail); }

 private:
  Log& log_;
  std::string name_;
  std::string detail_;
  double total_;
  double done_ = 0;
  Stopwatch stopwatch_;
  StageTotal staged_before_ = log_.all_stages_;
  double flops_before_ = log_.flops();
};

}  // namespace prune
