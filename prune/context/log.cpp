#include "prune/context/log.h"

#include <algorithm>
#include <exception>

#include "runtime/memory.h"
#include "runtime/sequences.h"

namespace prune {

void Log::tell(const Progress& progress) {
  if (listener_ && !listener_(progress)) cancelled_ = true;
}

void Log::stop_if_cancelled() const {
  if (cancelled_ || (is_cancelled && is_cancelled())) throw Cancelled();
  if (is_out_of_time && is_out_of_time()) throw OutOfTime();
}

void Log::warn(const std::string& text) {
  if (contains(warnings_, text)) return;
  warnings_.push_back(text);
  tell({Progress::Kind::warning, text});
}

void Log::alarm(const std::string& text) {
  has_alarms_ = true;
  warn(text);
}

void Log::warn_all(const Warnings& warnings) {
  for (const std::string& text : warnings) warn(text);
}

void Log::add_to_stage(const StageTotal& work) {
  auto stage = std::ranges::find(stages_, work.name, &StageTotal::name);
  if (stage == stages_.end()) stage = stages_.insert(stage, {work.name});
  for (StageTotal* total : {&*stage, &all_stages_}) {
    total->seconds += work.seconds;
    total->flops += work.flops;
  }
}

Stage::Stage(Log& log, std::string name, double total)
    : log_(log), name_(std::move(name)), total_(total) {
  release_free_memory();
  advance(0);
}

Stage::~Stage() {
  const bool stopped = std::uncaught_exceptions() > 0;
  const StageTotal& staged = log_.all_stages_;
  try {
    const StageTotal own{name_, stopwatch_.seconds() - (staged.seconds - staged_before_.seconds),
                         log_.flops() - flops_before_ - (staged.flops - staged_before_.flops)};
    log_.add_to_stage(own);
    log_.tell(
        {stopped ? Progress::Kind::stopped : Progress::Kind::finished, "", name_, 1, own.seconds});
  } catch (...) {
    log_.cancelled_ = true;  // The listener threw, and a destructor cannot pass that on.
  }
}

void Stage::advance(double amount) {
  done_ += amount;
  log_.tell({Progress::Kind::advanced, detail_, name_,
             done_ > 0 ? std::min(done_ / total_, 1.0) : 0, stopwatch_.seconds()});
  log_.stop_if_cancelled();
}

}  // namespace prune
