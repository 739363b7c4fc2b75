#include "prune/finetune/training_run.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <numeric>

#include "runtime/error.h"
#include "runtime/graph/parameters.h"

namespace prune {
namespace {

/// Catches Ctrl-C and SIGTERM while it lives. A second one has its usual effect.
class StopRequests {
 public:
  StopRequests() {
    requested_ = 0;
    struct sigaction action{};
    action.sa_handler = [](int) { requested_ = 1; };
    action.sa_flags = SA_RESETHAND | SA_RESTART;
    sigaction(SIGINT, &action, &interrupt_);
    sigaction(SIGTERM, &action, &terminate_);
  }
  ~StopRequests() {
    sigaction(SIGINT, &interrupt_, nullptr);
    sigaction(SIGTERM, &terminate_, nullptr);
  }
  StopRequests(const StopRequests&) = delete;
  StopRequests& operator=(const StopRequests&) = delete;

  static bool any(Team& team) {
    float count = requested_ != 0 ? 1 : 0;
    team.sum(std::span(&count, 1));
    return count > 0;
  }

 private:
  static inline volatile std::sig_atomic_t requested_ = 0;  // A handler can reach nothing else.
  struct sigaction interrupt_{};
  struct sigaction terminate_{};
};

bool is_due(int iteration, int interval) { return interval > 0 && iteration % interval == 0; }

bool are_finite(const std::vector<Tensor>& tensors) {
  return std::all_of(tensors.begin(), tensors.end(),
                     [](const Tensor& tensor) { return all_finite(tensor.values()); });
}

const CurvePoint& least_loss(const std::vector<CurvePoint>& points) {
  return *std::min_element(
      points.begin(), points.end(),
      [](const CurvePoint& a, const CurvePoint& b) { return a.loss < b.loss; });
}

class TrainingRun {
 public:
  TrainingRun(Trainer& trainer, TrainingRoutine routine, SnapshotStore& store, Context& context)
      : trainer_(trainer),
        routine_(std::move(routine)),
        store_(store),
        context_(context),
        leads_(context.team->leads()),
        last_(trainer.settings().schedule.iterations) {}

  Trained run() && {
    if (routine_.resume || routine_.start) restore();
    std::optional<StopRequests> stop_requests;
    if (context_.catches_signals) stop_requests.emplace();
    Stage stage(context_.log, "Finetune", last_ - trainer_.iteration());
    if (trainer_.iteration() == 0 && routine_.test_first && log_.testing.empty()) test();
    while (trainer_.iteration() < last_ && step()) {
      stage.set_detail(fmt::format("loss {:.4g}, {:.0f} images/s, {:.0f}% waiting for data",
                                   mean_loss(kLossesShown), images_per_second(),
                                   100 * trainer_.seconds_waited() / seconds_));
      stage.advance();
      const int done = trainer_.iteration();
      if (is_due(done, routine_.test_interval) || (done == last_ && routine_.keep_best)) test();
      const bool stopping = stop_requests && StopRequests::any(*context_.team) && done < last_;
      if (stopping || is_due(done, routine_.snapshot_interval) ||
          (done == last_ && routine_.snapshot_at_end) ||
          (routine_.snapshot_seconds > 0 && since_snapshot_.seconds() > routine_.snapshot_seconds))
        save();
      if (stopping) stop();
    }
    Trained trained{trainer_.graph(),
                    std::move(log_),
                    last_,
                    last_,
                    seconds_,
                    images_per_second(),
                    seconds_ > 0 ? trainer_.seconds_waited() / seconds_ : 0,
                    trainer_.settings().schedule.base_rate};
    if (!trained.log.best.empty()) {
      trained.graph =
          with_parameters(std::move(trained.graph), std::exchange(trained.log.best, {}));
      trained.kept_iteration = least_loss(trained.log.testing).iteration;
    }
    if (!routine_.keep_best && !are_finite(parameters_of(trained.graph)))
      diverge("training diverged in its last step, which overflowed the weights");
    return trained;
  }

 private:
  static constexpr int kLossesShown = 20;
  static constexpr int kCurvePoints = 200;

  void restore() {
    if (!routine_.start && leads_) {
      Warnings warnings;
      routine_.start = store_.latest(routine_.fingerprint, warnings);
      context_.log.warn_all(warnings);
      if (routine_.start && routine_.start->first.images != 0 &&
          routine_.start->first.images != routine_.images)
        refuse(
            "{}: the images or their labels have changed since this snapshot; leave out --resume "
            "to start afresh",
            routine_.start->second);
    }
    context_.log.note(routine_.start
                          ? fmt::format("Resuming at iteration {} from {}",
                                        routine_.start->first.iteration, routine_.start->second)
                          : "There is no snapshot to resume from, so training starts afresh.");
    Snapshot snapshot = routine_.start ? std::move(routine_.start->first) : trainer_.snapshot();
    if (routine_.start) last_snapshot_ = routine_.start->second;
    log_ = snapshot.log;
    naming(last_snapshot_, [&] { trainer_.restore(std::move(snapshot)); });
  }

  double mean_loss(int latest) const {
    const int count = std::min(latest, static_cast<int>(losses_.size()));
    return std::accumulate(losses_.end() - count, losses_.end(), 0.0) / count;
  }

  double images_per_second() const {
    return seconds_ > 0 ? static_cast<double>(steps_) * trainer_.settings().batch *
                              trainer_.settings().batches_a_step / seconds_
                        : 0;
  }

  [[noreturn]] void diverge(const std::string& cause) const {
    throw std::runtime_error(fmt::format("{}. {}. Try a lower learning rate.", cause,
                                         last_snapshot_.empty()
                                             ? "There is no snapshot"
                                             : "The last good snapshot is " + last_snapshot_));
  }

  /// Whether it can go on. A run that keeps its best model still has that if it diverges.
  bool step() {
    const int iteration = trainer_.iteration();
    const int stride = (last_ + kCurvePoints - 1) / kCurvePoints;
    const Stopwatch stopwatch;
    try {
      losses_.push_back(trainer_.step());
    } catch (const Diverged& error) {
      if (!routine_.keep_best) diverge(error.what());
      context_.log.warn(fmt::format("{}. Try a lower learning rate.", error.what()));
      return false;
    }
    seconds_ += stopwatch.seconds();
    ++steps_;
    if (std::ssize(losses_) > std::max({stride, kLossesShown, routine_.averaged_losses}))
      losses_.pop_front();
    if (is_due(iteration, stride)) log_.training.push_back({iteration, mean_loss(stride)});
    if (is_due(iteration, routine_.display)) {
      context_.log.note(
          fmt::format("Iteration {}, loss = {:g}", iteration, mean_loss(routine_.averaged_losses)));
      context_.log.note(fmt::format("Iteration {}, lr = {:g}", iteration,
                                    trainer_.settings().schedule.rate(iteration)));
    }
    return true;
  }

  void test() {
    if (!routine_.test || !leads_) return;
    const Graph graph = trainer_.graph();
    log_.testing.push_back(routine_.test(graph, trainer_.iteration()));
    if (routine_.keep_best && &least_loss(log_.testing) == &log_.testing.back())
      log_.best = parameters_of(graph);
  }

  void save() {
    since_snapshot_ = {};
    if (!leads_) return;
    Snapshot snapshot = trainer_.snapshot();
    // The next step, or the end of the run, reports weights that have overflowed.
    if (!are_finite(snapshot.parameters)) return;
    snapshot.fingerprint = routine_.fingerprint;
    snapshot.images = routine_.images;
    snapshot.log = log_;
    last_snapshot_ = store_.save(snapshot);
  }

  [[noreturn]] void stop() {
    context_.team->sum(std::span(&seconds_, 1));  // No member leaves before the leader has written.
    throw std::runtime_error(fmt::format("stopped at iteration {}{}; add --resume to go on",
                                         trainer_.iteration(),
                                         leads_ ? ", with a snapshot in " + last_snapshot_ : ""));
  }

  Trainer& trainer_;
  TrainingRoutine routine_;
  SnapshotStore& store_;
  Context& context_;
  bool leads_;
  int last_;
  TrainingLog log_;
  std::deque<double> losses_;
  std::string last_snapshot_;
  Stopwatch since_snapshot_;
  int steps_ = 0;
  double seconds_ = 0;
};

}  // namespace

Trained run_training(Trainer& trainer, TrainingRoutine routine, SnapshotStore& store,
                     Context& context) {
  return TrainingRun(trainer, std::move(routine), store, context).run();
}

}  // namespace prune
