#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "prune/context/numbers.h"
#include "prune/explain/diagnosis.h"
#include "prune/measure/losses.h"

namespace prune {
namespace {

class Accountant {
 public:
  Accountant(const Pair& pair, const NetworkTiming& original, const NetworkTiming& compressed,
             std::vector<Finding>& findings)
      : timing_(compressed),
        findings_(findings),
        account_{pair},
        whole_(pair.original < 0 ? nullptr : &original.layers[pair.original]) {
    if (whole_ != nullptr) before_ = losses_of(*whole_, original);
    for (const int index : pair.parts) {
      parts_.push_back(&compressed.layers[index]);
      losses_.push_back(losses_of(*parts_.back(), compressed));
    }
    account_.name = whole_ != nullptr ? whole_->name : parts_.front()->name;
  }

  PairAccount run() && {
    add_times();
    if (whole_ == nullptr) {
      claim(cause::kExtraLayers, account_.measured_ms, false,
            fmt::format("This {} layer replaces none of the original's.", parts_[0]->type),
            "Fold it into a neighbour, or remove it.");
    } else if (!parts_.empty() && !is_unchanged()) {
      if (timing_.predicted) {
        explain_tensor_cores();
        predict_padding_and_fusion();
      } else if (whole_->macs > 0) {
        explain_gap();
      }
    }
    return account_;
  }

 private:
  /// Then no difference in time can be due to the layer.
  bool is_unchanged() const {
    const LayerTiming& part = *parts_[0];
    return parts_.size() == 1 && part.input == whole_->input && part.output == whole_->output &&
           part.macs == whole_->macs && (part.chosen == whole_->chosen || part.macs == 0);
  }

  double work_left(const LayerTiming& part) const {
    if (whole_->macs > 0) return static_cast<double>(part.macs) / static_cast<double>(whole_->macs);
    return whole_->bytes({}) > 0
               ? static_cast<double>(part.bytes({})) / static_cast<double>(whole_->bytes({}))
               : 1;
  }

  void add_times() {
    double variance = 0;
    double lowest = 0;
    for (const LayerTiming* part : parts_) {
      account_.measured_ms += part->ms().median;
      lowest += part->ms().low;
      variance += std::pow(part->ms().half_width(), 2);
      if (whole_ != nullptr) share_ += work_left(*part);
    }
    const Summary before = whole_ != nullptr ? whole_->ms() : Summary{};
    account_.original_ms = before.median;
    account_.promised_ms = share_ * before.median;
    // Two copies of one program differ a little for good, by where their memory lies.
    account_.noise_ms = std::sqrt(variance + std::pow(share_ * before.half_width(), 2)) +
                        0.01 * account_.measured_ms;
    account_.slower =
        whole_ != nullptr && !parts_.empty() && !is_unchanged() && lowest > 1.02 * before.high;
  }

  /// What the parts lose, less the original's own loss on as much work.
  double added(double Losses::* member) const {
    double sum = -share_ * (before_.*member);
    for (const Losses& losses : losses_) sum += losses.*member;
    return sum;
  }

  size_t worst(double Losses::* member) const {
    return std::max_element(
               losses_.begin(), losses_.end(),
               [&](const Losses& a, const Losses& b) { return a.*member < b.*member; }) -
           losses_.begin();
  }

  bool is_significant(double ms) const {
    return std::min(ms, account_.rest_ms()) > account_.noise_ms;
  }

  void claim(const char* what, double ms, bool proved, std::string evidence, std::string advice) {
    if (!is_significant(ms)) return;
    ms = std::min(ms, account_.rest_ms());
    account_.explained_ms += ms;
    findings_.push_back(
        {what, account_.name, std::move(evidence), std::move(advice), ms, proved, true});
  }

  void explain_gap() {
    explain_lost_algorithm();
    explain_choice();
    explain_padding();
    explain_lost_fusion();
    explain_traffic();
    explain_partial_wave();
    // On a CPU, launches count with the small batch that makes them matter.
    const double launches = losses_.back().launch - share_ * before_.launch;
    if (timing_.is_gpu()) {
      claim(cause::kLaunchBound, launches, true,
            fmt::format("With one value in and one out, a layer still takes {} of its {} ms.",
                        milliseconds_text(losses_.back().launch),
                        milliseconds_text(parts_.back()->ms().median)),
            "Fewer MACs will not help here: remove layers, or run larger batches.");
    }
    if (const size_t k = worst(&Losses::batch); losses_[k].batch > 0) {
      claim(cause::kSmallBatch, added(&Losses::batch) + (timing_.is_gpu() ? 0 : launches), true,
            fmt::format("{} has too little work to fill the device at batch {}: its time for each "
                        "image falls until batch {}.",
                        parts_[k]->name, timing_.execution.batch, losses_[k].full_batch),
            fmt::format("Run batches of {} or more, or use fewer threads.", losses_[k].full_batch));
    }
    explain_narrowness();
    if (account_.rest_ms() > std::max(account_.noise_ms, 0.1 * account_.measured_ms)) {
      findings_.push_back(
          {cause::kUnexplained, account_.name,
           fmt::format("It takes {} ms against {} promised, and no experiment won this part back.",
                       milliseconds_text(account_.measured_ms),
                       milliseconds_text(account_.promised_ms)),
           parts_[0]->experiments.empty() ? "Time both models with --experiments."
                                          : "Try other widths or another algorithm.",
           account_.rest_ms(), false, true});
    }
  }

  /// The original, without the algorithm that a part cannot have, shows what that algorithm gave.
  void explain_lost_algorithm() {
    double ms = 0;
    std::string evidence;
    for (const LayerTiming* part : parts_) {
      const AlgorithmTiming* lost = part->find(whole_->chosen);
      const AlgorithmTiming* without = whole_->find(part->chosen);
      if ((lost != nullptr && lost->usable()) || without == nullptr || !without->timed()) continue;
      ms += work_left(*part) * (without->ms.median - whole_->ms().median);
      evidence = fmt::format(
          "{} cannot use {}{}. Under {}, the original takes {} ms instead of {}.", part->name,
          whole_->chosen, lost != nullptr ? " (" + lost->refusal + ")" : "", part->chosen,
          milliseconds_text(without->ms.median), milliseconds_text(whole_->ms().median));
    }
    claim(cause::kAlgorithmChanged, ms, true, evidence,
          "Prune this layer instead of splitting it, so that it keeps its kernel's shape.");
  }

  void explain_choice() {
    if (is_significant(added(&Losses::algorithm))) {
      const LayerTiming& part = *parts_[worst(&Losses::algorithm)];
      const AlgorithmTiming& best = *part.fastest(Limit::obeyed);
      claim(cause::kAlgorithmChanged, added(&Losses::algorithm), true,
            fmt::format("{} runs under {} in {} ms, and {} takes {}.", part.name, part.chosen,
                        milliseconds_text(part.ms().median), best.name,
                        milliseconds_text(best.ms.median)),
            "Choose algorithms by measuring them, not by the heuristic.");
    }
    if (is_significant(added(&Losses::workspace))) {
      const LayerTiming& part = *parts_[worst(&Losses::workspace)];
      const AlgorithmTiming& best = *part.fastest(Limit::lifted);
      claim(
          cause::kWorkspaceLimit, added(&Losses::workspace), true,
          fmt::format(
              "{} takes {} ms under {}, which needs {} of workspace; the best within {} takes {}.",
              part.name, milliseconds_text(best.ms.median), best.name,
              bytes_text(best.workspace_bytes), bytes_text(timing_.execution.workspace_limit),
              milliseconds_text(part.fastest(Limit::obeyed)->ms.median)),
          fmt::format("Raise the workspace limit to {}.", bytes_text(best.workspace_bytes)));
    }
  }

  void explain_padding() {
    const LayerTiming& part = *parts_[worst(&Losses::padding)];
    const Experiment* wider = part.experiment(experiment::kWider);
    const Experiment* tiled = part.experiment(experiment::kTiled);
    if (tiled != nullptr && (wider == nullptr || tiled->ms.median < wider->ms.median))
      wider = tiled;
    if (wider == nullptr) return;
    const int multiple = timing_.channel_multiple() * (wider == tiled ? 4 : 1);
    const AlgorithmTiming* now = part.find(part.chosen);
    const AlgorithmTiming* was = whole_->find(whole_->chosen);
    const char* lost = now == nullptr || was == nullptr ? nullptr
                       : was->tensor_cores && !now->tensor_cores
                           ? " At its own widths it has no tensor cores."
                       : now->pads && !was->pads ? " At its own widths cuDNN pads a copy of it."
                                                 : nullptr;
    const bool quicker = wider->ms.high < part.ms().low;
    claim(
        lost != nullptr ? cause::kTensorCores : cause::kChannelPadding, added(&Losses::padding),
        true,
        fmt::format(
            "{} takes {} ms at {} to {} channels, and {} ms at {} to {}, with {:.0f}% more MACs.{}",
            part.name, milliseconds_text(part.ms().median), part.input.c, part.output.c,
            milliseconds_text(wider->ms.median), wider->inputs, wider->outputs,
            100.0 * wider->macs / part.macs - 100, lost != nullptr ? lost : ""),
        quicker
            ? fmt::format("Pad it: prune convert --pad-channels {}.", multiple)
            : fmt::format(
                  "Prune with round_to: {}; the channels up to the next multiple are nearly free.",
                  multiple));
  }

  void explain_lost_fusion() {
    const LayerTiming& part = *parts_[worst(&Losses::fusion)];
    const Experiment* bare = part.experiment(experiment::kBare);
    if (bare == nullptr) return;
    claim(cause::kLostFusion, added(&Losses::fusion), true,
          fmt::format("{} launches its {} apart. It takes {} ms, and the convolution alone {}.",
                      part.name, part.unfused, milliseconds_text(part.ms().median),
                      milliseconds_text(bare->ms.median)),
          "Plan with --gpu-profile, or round its widths to multiples of 8.");
  }

  void explain_partial_wave() {
    const size_t k = worst(&Losses::wave);
    claim(cause::kPartialWave, added(&Losses::wave), true,
          fmt::format("{} leaves most of the GPU idle in its last wave of tiles: with fewer rows, "
                      "each MAC takes {:.0f}% less time.",
                      parts_[k]->name, 100 * losses_[k].wave / parts_[k]->ms().median),
          "Ask for a target of latency, which measures the widths at which a wave ends.");
  }

  void explain_narrowness() {
    const LayerTiming& part = *parts_[worst(&Losses::per_channel)];
    const Experiment* doubled = part.experiment(experiment::kDoubled);
    if (doubled == nullptr) return;
    claim(
        cause::kTooNarrow, added(&Losses::per_channel), true,
        fmt::format("{} takes {} ms at {} to {} channels, and only {} at twice those, with four "
                    "times the MACs.",
                    part.name, milliseconds_text(part.ms().median), part.input.c, part.output.c,
                    milliseconds_text(doubled->ms.median)),
        "Ask for a target of latency, which stops narrowing a layer once that saves little time.");
  }

  void explain_traffic() {
    // What lies between the parts is the price of splitting; the ends are the layer's own.
    double inside = 0;
    for (size_t k = 1; k < parts_.size(); ++k)
      inside += losses_[k - 1].launch + losses_[k - 1].writing + losses_[k].reading;
    const double thin = parts_.size() > 1 ? std::max(added(&Losses::thin_kernel), 0.0) : 0;
    const bool timed = parts_[0]->experiment(experiment::kReading) != nullptr;
    claim(cause::kExtraLayers, inside + thin, !parts_[0]->experiments.empty(),
          fmt::format(
              "One layer became {}. Their launches and the values between them take {} ms{}.",
              parts_.size(), milliseconds_text(inside),
              thin > 0 ? fmt::format(
                             ", and their thin kernels {} ms more than 3x3 ones for as many MACs",
                             milliseconds_text(thin))
                       : ""),
          "Split only where it saves time, or prune this layer alone.");
    const double ends = losses_.front().reading + losses_.back().writing;
    const LayerTiming& first = *parts_[0];
    const int batch = timing_.execution.batch;
    const Experiment* stream = first.experiment(experiment::kStreaming);
    claim(cause::kMemoryBound, ends - share_ * (before_.reading + before_.writing),
          timed || stream != nullptr,
          stream != nullptr
              ? fmt::format(
                    "Only reading and writing as many bytes as {} does takes {} of its {} ms.",
                    first.name, milliseconds_text(stream->ms.median),
                    milliseconds_text(first.ms().median))
          : timed
              ? fmt::format("With next to no arithmetic, unfolding its input and writing its "
                            "output still take {} of its {} ms.",
                            milliseconds_text(ends), milliseconds_text(account_.measured_ms))
              : fmt::format(
                    "{} does {:.1f} FLOP for each byte, and this device needs {:.1f} to keep busy.",
                    first.name, 2.0 * first.macs * batch / first.bytes(timing_.execution),
                    timing_.roofline.gflops / timing_.roofline.gbytes_per_second),
          timed ? "Use an algorithm that does not unfold, or narrow the layer's input too."
                : "Fewer MACs will not help here: narrow the layer's input and output.");
  }

  void explain_tensor_cores() {
    const AlgorithmTiming* before = whole_->find(whole_->chosen);
    if (before == nullptr || !before->tensor_cores) return;
    for (const LayerTiming* part : parts_) {
      const AlgorithmTiming* now = part->find(part->chosen);
      if (now != nullptr && now->tensor_cores) continue;
      const std::string loss = fmt::format("{} loses tensor cores at {} to {} channels", part->name,
                                           part->input.c, part->output.c);
      const Experiment* wider = part->experiment(experiment::kTensorCores);
      if (wider != nullptr) {
        int multiple = 4;
        while (multiple < 32 && (wider->outputs - part->output.c >= multiple ||
                                 wider->inputs - part->input.c >= multiple))
          multiple *= 2;
        findings_.push_back({cause::kChannelPadding, account_.name,
                             fmt::format("{}, and gets them back at {} to {}.", loss, wider->inputs,
                                         wider->outputs),
                             fmt::format("Pad it: prune convert --pad-channels {}.", multiple)});
      }
      const AlgorithmTiming* unlimited = part->heuristic(Limit::lifted);
      if (unlimited != nullptr && unlimited->tensor_cores && unlimited->over_limit) {
        findings_.push_back({cause::kWorkspaceLimit, account_.name,
                             fmt::format("{}: {} has them, and needs {} of workspace.", loss,
                                         unlimited->name, bytes_text(unlimited->workspace_bytes)),
                             fmt::format("Raise the workspace limit to {}.",
                                         bytes_text(unlimited->workspace_bytes))});
      } else if (wider == nullptr) {
        findings_.push_back({cause::kAlgorithmChanged, account_.name,
                             fmt::format("{}: the heuristic prefers {}.", loss, part->chosen),
                             "Time it on the GPU, with --device cuda."});
      }
    }
  }

  void predict_padding_and_fusion() {
    const AlgorithmTiming* before = whole_->find(whole_->chosen);
    for (const LayerTiming* part : parts_) {
      const AlgorithmTiming* now = part->find(part->chosen);
      if (now == nullptr || before == nullptr) continue;
      if (now->pads && !before->pads)
        findings_.push_back({cause::kTensorCores, account_.name,
                             fmt::format("{} keeps its tensor cores at {} to {} channels only by "
                                         "padding a copy, in {} of workspace.",
                                         part->name, part->input.c, part->output.c,
                                         bytes_text(now->workspace_bytes)),
                             fmt::format("Pad it: prune convert --pad-channels {}.",
                                         timing_.execution.halves ? 8 : 4)});
      if (!part->unfused.empty() && whole_->unfused.empty())
        findings_.push_back(
            {cause::kLostFusion, account_.name,
             fmt::format("No engine takes {} together with its {}.", part->name, part->unfused),
             "Time it on the GPU, with --device cuda, where cuDNN can also compile one."});
    }
  }

  const NetworkTiming& timing_;
  std::vector<Finding>& findings_;
  PairAccount account_;
  const LayerTiming* whole_;
  Losses before_;
  std::vector<const LayerTiming*> parts_;
  std::vector<Losses> losses_;
  double share_ = 0;  ///< Of the original's work that is left.
};

}  // namespace

PairAccount account_for(const Pair& pair, const NetworkTiming& original,
                        const NetworkTiming& compressed, std::vector<Finding>& findings) {
  return Accountant(pair, original, compressed, findings).run();
}

}  // namespace prune
