#pragma once

#include <functional>
#include <iosfwd>
#include <string>

#include "proto/files.h"
#include "runtime/timing/stopwatch.h"

namespace prune {

/// All the work of one title, without that of stages inside it.
struct Stage {
  std::string name;
  double seconds = 0;
  double flops = 0;
};

/// Progress and warnings. With no stream it is silent, and still keeps the warnings.
class Console {
 public:
  Console(std::ostream* stream, bool is_terminal) : stream_(stream), is_terminal_(is_terminal) {}

  void note(const std::string& text);
  /// Each distinct warning is shown once.
  void warn(const std::string& text);
  void warn_all(const Warnings& warnings);
  const Warnings& warnings() const { return warnings_; }

  /// A line that the next one replaces, on a terminal.
  void status(const std::string& text);
  bool is_terminal() const { return is_terminal_; }

  /// In the order in which they first ended.
  const std::vector<Stage>& stages() const { return stages_; }
  void add_to_stage(const Stage& work);
  /// The sums of all stages.
  Stage total() const;

  /// The operations done so far.
  std::function<double()> flops = [] { return 0.0; };

 private:
  std::vector<Stage> stages_;
  std::ostream* stream_;
  bool is_terminal_;
  Warnings warnings_;
};

/// A bar with the time left. Off a terminal it writes a line now and then.
class Progress {
 public:
  Progress(Console& console, std::string title, double total);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void advance(double amount = 1);
  void set_detail(std::string detail) { detail_ = std::move(detail); }

 private:
  Console& console_;
  std::string title_;
  std::string detail_;
  double total_;
  double done_ = 0;
  double shown_at_ = 0;
  Stopwatch stopwatch_;
  Stage staged_before_ = console_.total();
  double flops_before_ = console_.flops();
};

/// Control characters become visible, so that a layer's name cannot steer the terminal.
std::string printable(const std::string& text);

}  // namespace prune
